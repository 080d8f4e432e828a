"""Hardware decoding, as far as it can be tried without a GPU."""

from unittest.mock import Mock

import av
import pytest
from av.codec.hwaccel import hwdevices_available

from foveate.errors import SourceError
from foveate.settings import Camera
from foveate.sources import decoding
from foveate.sources.open import read_frames
from tests.servers import ffmpeg

pytestmark = pytest.mark.skipif("cuda" not in hwdevices_available(), reason="this PyAV has no CUDA")


@pytest.fixture(autouse=True)
def unprobed():
    decoding._accelerator.cache_clear()
    yield
    decoding._accelerator.cache_clear()


@pytest.mark.parametrize(("taken", "options"), [(False, {"primary_ctx": "1"}), (True, {})])
def test_cameras_share_one_cuda_context_unless_its_flags_forbid_it(monkeypatch, taken, options):
    def probe(accelerator):
        if taken and accelerator.options:
            raise av.FFmpegError(95, "Operation not supported")

    monkeypatch.setattr(decoding, "_probe", probe)
    assert decoding._accelerator()[0].options == options


def test_a_codec_with_no_hardware_decoder_gets_a_message(tmp_path, monkeypatch):
    ffmpeg("-f", "lavfi", "-i", "testsrc=s=64x48:d=0.2", "-c:v", "ffv1", tmp_path / "a.mkv")
    monkeypatch.setattr(decoding, "_probe", lambda _: None)
    with pytest.raises(SourceError, match=r"no hardware decoder for this video's codec.*hardware_decode: false"):
        next(read_frames(Camera(source=str(tmp_path / "a.mkv"), hardware_decode=True)))


def test_without_a_decoder_the_message_says_what_this_pyav_can_use(monkeypatch):
    monkeypatch.setattr(decoding, "hwdevices_available", lambda: ["qsv", "drm", "cuda"])
    monkeypatch.setattr(decoding, "_probe", Mock(side_effect=av.FFmpegError(1, "Operation not permitted")))
    with pytest.raises(SourceError, match=r"can use only: CUDA \(NVIDIA\)$"):
        decoding._accelerator()
