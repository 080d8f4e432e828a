"""Runs foveate from a checkout, with only Python installed: it sets up .venv first, once.

python start.py demo          any foveate command, with its arguments
python start.py test          the tests, with pytest's arguments
"""

import hashlib
import os
import shutil
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts" if os.name == "nt" else "bin") / "python"
SERVERS = VENV / "servers"
DEBIAN_PACKAGES = {
    "chromium": "chromium",
    "ffmpeg": "ffmpeg",
    "ip": "iproute2",
    "mosquitto": "mosquitto",
    "ogrinfo": "gdal-bin",
    "openssl": "openssl",
    "strace": "strace",
}
"""The programs that tests use, and the package of each. A test whose program is missing skips, and says so."""


def install(extras: str) -> None:
    """A strict editable install links each file, which mypy and editors need; so a new file means a new install."""
    paths = (path for folder in ("actors", "graph", "lib/foveate") for path in (ROOT / folder).rglob("*.*"))
    files = sorted(str(path) for path in paths if "__pycache__" not in path.parts)
    state = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + repr(files).encode()).hexdigest()
    accepted = state + extras, state + "[test]"
    stamp = VENV / "installed"
    if stamp.exists() and stamp.read_text() in accepted and (ROOT / "build").exists():
        return
    print(f"Installing foveate in {VENV}; the first time takes a minute or two.", flush=True)
    if not shutil.which("pip", path=PYTHON.parent):
        venv.create(VENV, with_pip=True)
    strict = "--config-settings", "editable_mode=strict"
    subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", *strict, "--editable", f"{ROOT}{extras}"], check=True)
    stamp.write_text(state + extras)


def install_test_programs() -> None:
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), str(SERVERS / "bin"), "/usr/sbin"])
    missing = [package for program, package in DEBIAN_PACKAGES.items() if not shutil.which(program)]
    if missing and shutil.which("apt-get") and os.geteuid() == 0:
        print("Installing with apt-get:", *missing, flush=True)
        quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        subprocess.run(["apt-get", "update", "-qq"], env=quiet)
        subprocess.run(["apt-get", "install", "-qq", "-y", "--no-install-recommends", *missing], env=quiet)
    conda = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    if conda and not shutil.which("mediamtx"):
        print("Installing mediamtx from conda-forge", flush=True)
        subprocess.run([conda, "create", "-qy", "-p", SERVERS, "--override-channels", "-c", "conda-forge", "mediamtx"])


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("foveate needs Python 3.11 or newer.")
    testing = arguments[:1] == ["test"]
    try:
        install("[test]" if testing else "")
    except subprocess.CalledProcessError:
        sys.exit("The install failed: pip's message is above.")
    if testing:
        install_test_programs()
        return subprocess.call([PYTHON, "-m", "pytest", *arguments[1:]], cwd=ROOT)
    command = [PYTHON.with_name("foveate"), *arguments]
    if os.name != "nt":  # Then no launcher stays in the process list, with a password among its arguments.
        os.execv(command[0], command)
    process = subprocess.Popen(command)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the command too, which needs a moment to stop
    return process.wait()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
