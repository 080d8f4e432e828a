import pytest
from hypothesis import settings

from bench.data import DATA

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")

TIMED = "graph/test_live", "graph/test_site", "test_shedding", "test_real_run", "min_stay_works_live", "in_two_seconds"
TIMED += "merge_within_a_second", "within_half_a_second", "closing_is_quick"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Each file stays on one worker. So do all the graph's tests, which take longest and therefore start first."""
    items.sort(key=lambda item: item.path.parent.name != "graph")
    for item in items:
        if any(part in item.nodeid for part in TIMED):
            item.add_marker("timed")
        item.add_marker(pytest.mark.xdist_group("graph" if item.path.parent.name == "graph" else item.path.stem))


@pytest.fixture(scope="session")
def data():
    """The folder of labelled scenes, images and the small detector."""
    if not DATA.is_dir():
        pytest.skip(f"no test data at {DATA}: set FOVEATE_DATA")
    return DATA
