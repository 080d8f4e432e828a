import pytest
from hypothesis import settings

from bench.data import DATA

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")

TIMED = "tests/graph/", "tests/outputs/", "tests/pipeline/", "tests/cli/test_check"
TIMED += "tests/sources/test_live", "tests/sources/test_shedding", "tests/sources/telemetry/test_live"


def pytest_itemcollected(item):
    if item.nodeid.startswith(TIMED):
        item.add_marker("timed")


@pytest.fixture(scope="session")
def data():
    """The folder of labelled scenes, images and the small detector."""
    if not DATA.is_dir():
        pytest.skip(f"no test data at {DATA}: set FOVEATE_DATA")
    return DATA
