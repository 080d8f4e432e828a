"""The small YOLOX models, downloaded from their makers' release and checked against their SHA-256 sums."""

import os
import sys
from hashlib import sha256
from pathlib import Path

from foveate.detection import hub
from foveate.detection.session import reason
from foveate.errors import UsageError

RELEASE = "https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0"
"""Apache-2.0. From this release on, YOLOX takes BGR from 0 to 255, as the format `yolox` gives it."""
SUMS = {
    "yolox-nano": "c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d",
    "yolox-tiny": "427cc366d34e27ff7a03e2899b5e3671425c262ea2291f88bb942bc1cc70b0f7",
}
MOST_BYTES = 50_000_000
"""The larger of the two has 20 MB."""
TIMEOUT_S = 30.0
ADVICE = (
    "The default model is slow on a CPU. With --model yolox-nano, a detector call takes about a tenth of the time, "
    "and finds smaller people."
)


def fetch(name: str) -> Path:
    """The file of a model in `SUMS`. It is downloaded unless the cache holds an undamaged copy."""
    from filelock import FileLock

    path = hub.cache_folder() / f"{name.replace('-', '_')}.onnx"

    def is_cached() -> bool:
        return path.is_file() and sha256(path.read_bytes()).hexdigest() == SUMS[name]

    try:
        if not is_cached():
            with FileLock(path.with_suffix(".lock")):  # Of several runs that start together, one downloads.
                if not is_cached():
                    hub.keep(path, lambda: _download(path.name, SUMS[name]))
    except OSError as error:
        raise UsageError(f"Can't use {path}: {reason(error)}. Set FOVEATE_CACHE to a folder of your own") from None
    return path


def _download(file: str, digest: str) -> bytes:
    from http.client import HTTPException
    from urllib.request import urlopen

    from foveate.sources.address import printable
    from foveate.tls import client_context

    url = f"{(os.environ.get('FOVEATE_YOLOX_MIRROR') or RELEASE).rstrip('/')}/{file}"
    remedy = "Try again, or download the file yourself and give it with --model"
    if "@" in url:
        raise UsageError(f"FOVEATE_YOLOX_MIRROR can't hold a login. Download {file} yourself, and give it with --model")
    print(f"Downloading {printable(url)}...", file=sys.stderr)
    try:
        with urlopen(url, timeout=TIMEOUT_S, context=client_context()) as answer:
            content: bytes = answer.read(MOST_BYTES)
    except (OSError, HTTPException, ValueError) as error:
        raise UsageError(f"Can't download {url} ({reason(error)}). {remedy}") from None
    if sha256(content).hexdigest() != digest:
        raise UsageError(f"The download of {url} was cut off or altered: its SHA-256 sum is not {digest}. {remedy}")
    return content
