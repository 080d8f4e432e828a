import av
import pytest

from tests.stage import box, ground, painted

FPS, FRAMES = 25, 75


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """Three seconds in which one person walks all the time, one leaves early, and one comes late."""
    path, field = tmp_path_factory.mktemp("clip") / "gate.mp4", ground((640, 360))
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", FPS, {"g": "10", "bf": "0"}, width=640, height=360)
        for n in range(FRAMES):
            people = [box(40 + 3 * n, 40), *[box(500, 220)] * (n < 15), *[box(200, 220)] * (n >= 55)]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(painted(field, *people), "rgb24")))
        container.mux(stream.encode())
    return path
