import sys
from pathlib import Path

import pytest

from cleanstretch.ledger.context import open_folder
from cleanstretch.ledger.storage.places import Place
from cleanstretch.model.errors import CleanstretchError, InputError


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("postgresql://me:secret@a:1,b:2/db", "PostgreSQL"),
        (" Postgres:///db\n", "PostgreSQL"),
        ("rediss://:secret@a/0", "Redis"),
        ("backups/2026-01-02T10:30:00Z", "SQLite"),
        ("redis", "SQLite"),
    ],
)
def test_a_place_is_told_by_its_scheme_and_shows_no_password(text, kind):
    assert Place.of(text).kind == kind
    assert "secret" not in repr(Place.of(text))


@pytest.mark.parametrize(
    "text",
    [
        "postgresql+psycopg://me:secret@a/db",
        "postgresql:/me:secret@a/db",
        "me:secret@a/db",
        "localhost:5432/db",
        "host=a password=secret",
    ],
)
def test_a_mistyped_url_does_not_become_a_folder(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for attempt in (lambda: Place.of(text), lambda: open_folder(Path(text), create=True)):
        with pytest.raises(InputError) as refusal:
            attempt()
        assert "secret" not in str(refusal.value)
    assert list(tmp_path.iterdir()) == []


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(CleanstretchError, match=r"pip install 'cleanstretch\[postgres\]'"):
        Place.of("postgresql://localhost/db")
