import pytest

from tests.support.tickets import TOKEN, TicketService


@pytest.fixture
def tickets(tmp_path, monkeypatch):
    monkeypatch.setenv("TRACKER_TOKEN", TOKEN)
    with TicketService(tmp_path) as service:
        yield service
