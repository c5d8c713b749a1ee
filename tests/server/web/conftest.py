import pytest

from tests.server.web import history
from tests.server.web.browsing import NOW, Site


@pytest.fixture
async def site(tmp_path):
    async with Site(tmp_path, history.POLICY) as site:
        yield site


@pytest.fixture(scope="package")
def filled_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filled")
    history.fill(Site(folder, history.POLICY).pipeline, NOW, days=12, per_day=4)
    return folder


@pytest.fixture
async def filled(filled_folder):
    """Shared, so only for reading."""
    async with Site(filled_folder, history.POLICY) as site:
        yield site
