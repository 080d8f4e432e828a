import os

import pytest
from hypothesis import settings

from bench.data import DATA
from foveate.settings import Settings
from foveate.sinks.publisher import Publisher

# No test, and no process that one starts, may download from the makers of YOLOX.
os.environ["FOVEATE_YOLOX_MIRROR"] = "file:///tests-download-nothing"

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")

TIMED = (
    "graph/test_live",
    "graph/test_groups",
    "graph/test_site",
    "slow_decoding_is_shed",
    "test_real_run",
    "min_stay_works_live",
)
TIMED += "in_two_seconds", "within_half_a_second", "closing_is_quick"
WAITING = "tests/store/", "tests/sinks/", "tests/pages/", "tests/exports/"
WAITING += "tests/sources/test_live.py", "tests/sources/telemetry/test_live_poses.py"
"""These mostly wait for servers and browsers, so they can run beside two busy workers on two cores."""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The whole suite has three workers: one for the graph's tests, one for those that wait, and one for the rest.

    The first run of the graph compiles Numba's code for all. So the detector's tests, which need none of it, come
    first, and the cluster's, in which each machine would compile it, come last.
    """
    items.sort(key=lambda item: ("tests/detection/" not in item.nodeid, "test_cluster_nodes" in item.nodeid))
    for item in items:
        if any(part in item.nodeid for part in TIMED):
            item.add_marker("timed")
        group = "graph" if "tests/graph/" in item.nodeid else "waiting" if item.nodeid.startswith(WAITING) else "rest"
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def data():
    """The folder of labelled scenes, images and the small detector."""
    if not DATA.is_dir():
        pytest.skip(f"no test data at {DATA}: set FOVEATE_DATA")
    return DATA


@pytest.fixture
def publish(tmp_path):
    """Makes publishers for one camera, "gate", and closes those that the test leaves open."""
    made = []

    def make(live=False, **settings):
        settings = {"cameras": {"gate": {"source": "gate.mp4"}}, "out": tmp_path / "run"} | settings
        publisher = Publisher(Settings(**settings), live)
        made.append(publisher)
        close = publisher.close
        publisher.close = lambda: made.remove(publisher) or close()
        return publisher

    yield make
    for publisher in list(made):
        publisher.close()
