"""Models from the Hugging Face hub, and the folder that keeps them for offline use."""

import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from foveate.detection.formats import FORMATS
from foveate.detection.session import reason
from foveate.errors import UsageError

DEFAULT = "detr-resnet-50"
DEFAULT_REPO = f"facebook/{DEFAULT}"
DEFAULT_REVISION = "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"
DEFAULT_SIZE = (416, 416)
_CONVERSION = 1  # raise it when the written graph changes, so that cached ones are made again


def cache_folder() -> Path:
    """FOVEATE_CACHE, or else foveate's folder in the user's cache."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("FOVEATE_CACHE") or user_cache_path("foveate", appauthor=False)).expanduser().absolute()


def default_model() -> Path:
    """The default model's file, downloaded and converted if this is its first use."""
    path = cache_folder() / f"{DEFAULT}-{DEFAULT_REVISION[:8]}-{DEFAULT_SIZE[0]}-v{_CONVERSION}.onnx"
    if not path.is_file():
        keep(path, _default_graph)
    return path


def _default_graph() -> bytes:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    from foveate.detection import detr, rewrite

    download = _download(DEFAULT_REPO, "model.safetensors", DEFAULT_REVISION)
    try:
        proto = detr.build(load_file(download), DEFAULT_SIZE)
    except SafetensorError as error:  # the hub never checks its cache again
        raise UsageError(f"{download.resolve()} is damaged ({reason(error)}): delete it, and run again") from None
    rewrite.take_planes(proto, FORMATS["detr"].pixels, DEFAULT_SIZE, 1)
    return proto.SerializeToString()


def keep(path: Path, content: Callable[[], bytes]) -> None:
    """Write a file of the cache atomically. `content` is called only once the folder has proved writable."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            written = Path(folder, path.name)
            with written.open("wb") as file:
                file.write(content())
                file.flush()
                os.fsync(file.fileno())
            written.replace(path)
    except OSError as error:
        raise UsageError(f"Can't write {path}: {reason(error)}. Set FOVEATE_CACHE to a folder with room") from None


def fetch(address: str) -> Path:
    """The file at OWNER/REPO/FILE, with its config.json, which names the classes."""
    parts = address.strip("/").split("/", 2)
    if len(parts) < 3 or not address.casefold().endswith(".onnx"):
        raise UsageError(f"hf:{address} names no ONNX file: write hf:OWNER/REPO/FILE.onnx")
    folder = PurePosixPath(parts[2]).parent
    config = (folder.parent if folder.name == "onnx" else folder) / "config.json"
    return _download("/".join(parts[:2]), parts[2], None, first=str(config))


def _download(repo: str, file: str, revision: str | None, first: str | None = None) -> Path:
    """A file from the hub's cache, else from the hub. The file `first` is downloaded before it, if it exists."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read on import
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    try:
        if isinstance(cached := try_to_load_from_cache(repo, file, revision=revision), str):
            return Path(cached)
        get_hf_file_metadata(hf_hub_url(repo, file, revision=revision))  # offline, a download retries for 25 s
        print(f"Downloading {file} of {repo}...", file=sys.stderr)  # the hub shows its progress only in a terminal
        if first:
            with suppress(errors.RemoteEntryNotFoundError):
                hf_hub_download(repo, first, revision=revision)
        return Path(hf_hub_download(repo, file, revision=revision))
    except Exception as error:  # the hub passes on the errors of its HTTP client, of Xet and of the disk
        raise UsageError(
            f"Can't download {file} of {repo} from the Hugging Face hub ({reason(error)}). "
            "Check the name, connect once, or give a file with --model"
        ) from None
