"""The named YOLOX models, from a server on loopback that redirects as GitHub does."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from foveate.detection import yolox
from foveate.detection.model import load_model
from foveate.errors import UsageError
from tests.detection.exports import export


@pytest.fixture
def release(tmp_path, monkeypatch):
    whole = Path(export(tmp_path, "yolox")).read_bytes()
    served = SimpleNamespace(whole=whole, body=whole, status=200, wait_s=0.1, downloads=[], cache=tmp_path / "cache")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path.startswith("/release/"):
                self.send_response(302)
                self.send_header("Location", self.path.replace("/release/", "/assets/"))
                return self.end_headers()
            served.downloads.append(self.path)
            self.send_response(served.status)
            self.send_header("Content-Length", str(len(whole)))
            self.end_headers()
            self.wfile.write(served.body[:100])
            time.sleep(served.wait_s)
            self.wfile.write(served.body[100:])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("FOVEATE_YOLOX_MIRROR", f"http://127.0.0.1:{server.server_port}/release/")
        monkeypatch.setenv("FOVEATE_CACHE", str(served.cache))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(yolox, "SUMS", dict.fromkeys(yolox.SUMS, sha256(whole).hexdigest()))
        yield served
        server.shutdown()


def test_runs_that_start_together_download_once_and_later_ones_not_at_all(release):
    with ThreadPoolExecutor(3) as pool:
        models = list(pool.map(load_model, ["yolox-nano", "YOLOX-Nano", "yolox_nano"]))
    assert {(model.format, model.path.read_bytes()) for model in models} == {("yolox", release.whole)}
    assert load_model("yolox-nano").path != load_model("yolox-tiny").path
    assert release.downloads == ["/assets/yolox_nano.onnx", "/assets/yolox_tiny.onnx"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda whole: {"body": whole[:-1]}, "cut off or altered"),
        (lambda whole: {"body": whole[::-1]}, "cut off or altered"),
        (lambda whole: {"status": 404}, "Can't download .*404"),
        (lambda whole: {"wait_s": 0.8}, "Can't download .*timed out"),
    ],
)
def test_a_bad_download_is_told_and_not_kept_and_the_next_try_works(release, monkeypatch, fault, message):
    with monkeypatch.context() as patch, pytest.raises(UsageError, match=message):
        for name, value in fault(release.whole).items():
            patch.setattr(release, name, value)
        patch.setattr(yolox, "TIMEOUT_S", release.wait_s / 2 if "timed" in message else 30)
        load_model("yolox-nano")
    assert [path for path in release.cache.rglob("*") if path.suffix != ".lock"] == []
    assert load_model("yolox-nano").path.read_bytes() == release.whole


def test_a_damaged_copy_in_the_cache_is_replaced(release):
    load_model("yolox-nano").path.write_bytes(release.whole[:-9])
    assert load_model("yolox-nano").path.read_bytes() == release.whole


def test_a_cache_that_is_no_folder_is_told_before_any_download(release):
    release.cache.touch()
    with pytest.raises(UsageError, match="FOVEATE_CACHE"):
        load_model("yolox-nano")
    assert not release.downloads


def test_without_a_server_of_its_own_a_test_downloads_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("FOVEATE_CACHE", str(tmp_path))
    monkeypatch.setattr(yolox, "RELEASE", tmp_path.as_uri())
    with pytest.raises(UsageError, match="file:///tests-download-nothing"):
        load_model("yolox-tiny")


def test_only_the_default_model_on_a_cpu_is_advised_against(release):
    small = load_model("yolox-nano")
    default = replace(small, quantisable=True)
    assert [len(model.advice(device)) for model in (default, small) for device in ("cpu", "cuda")] == [1, 0, 0, 0]
