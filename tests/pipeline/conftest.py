import av
import pytest

from tests.stage import box, ground, painted

FPS, FRAMES = 25, 75


def recorded(folder, steps):
    """A video with a frame for each of these moments of the scene of `clip`."""
    path, field = folder / "gate.mp4", ground((640, 360))
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", FPS, {"g": "10", "bf": "0"}, width=640, height=360)
        for n in steps:
            people = [box(40 + 3 * n, 40), *[box(500, 220)] * (n < 15), *[box(200, 220)] * (n >= 55)]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(painted(field, *people), "rgb24")))
        container.mux(stream.encode())
    return path


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """Three seconds in which one person walks all the time, one leaves early, and one comes late."""
    return recorded(tmp_path_factory.mktemp("clip"), range(FRAMES))


@pytest.fixture
def clip_with_a_pause(tmp_path_factory):
    """The same, with seven seconds before the last arrival in which nothing moves."""
    return recorded(tmp_path_factory.mktemp("clip"), [*range(50), *[50] * 7 * FPS, *range(50, FRAMES)])
