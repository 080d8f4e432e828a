import pytest

from foveate.outputs.publisher import Publisher
from foveate.settings import Settings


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
