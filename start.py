"""Runs foveate from a checkout, with only Python installed: it sets up .venv first, once.

python start.py demo          any foveate command, with its arguments
python start.py test          the tests, with pytest's arguments
python start.py gpu           adds NVIDIA's CUDA, cuDNN and TensorRT libraries to .venv (several GB)
"""

from __future__ import annotations  # so that an old Python gets as far as the message about it

import hashlib
import os
import re
import shutil
import signal
import subprocess
import sys
import venv
from pathlib import Path

PYTHONS = "3.11", "3.12", "3.13", "3.14"
ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts" if os.name == "nt" else "bin") / "python"
SERVERS = VENV / "servers"
DEBIAN_PACKAGES = {
    "chromium-headless-shell": "chromium-headless-shell",
    "ffmpeg": "ffmpeg",
    "ip": "iproute2",
    "mosquitto": "mosquitto",
    "ogrinfo": "gdal-bin",
    "openssl": "openssl",
    "strace": "strace",
}
"""The programs that tests use, and the package of each. A test whose program is missing skips, and says so."""
CONDA_PROGRAMS = "mediamtx", "ntfy"


def install(extras: set[str]) -> None:
    """Install foveate in .venv with these extras and those that it had before, unless that is done already.

    A strict editable install links each file, which mypy and editors need. So a new file means a new install.
    """
    paths = (path for folder in ("actors", "graph", "lib/foveate") for path in (ROOT / folder).rglob("*.*"))
    files = sorted(str(path) for path in paths if "__pycache__" not in path.parts)
    state = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + repr(files).encode()).hexdigest()
    stamp = VENV / "installed"
    stamped, *installed = (stamp.read_text() if stamp.exists() else "").split(" ")
    if stamped == state and extras <= set(installed) and (ROOT / "build").exists():
        return
    names = sorted(extras.union(installed))
    print(f"Installing foveate in {VENV}; the first time takes a minute or two.", flush=True)
    if not shutil.which("pip", path=PYTHON.parent):
        venv.create(VENV, with_pip=True)
    strict = "--config-settings", "editable_mode=strict"
    target = f"{ROOT}[{','.join(names)}]" if names else ROOT
    subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", *strict, "--editable", target], check=True)
    stamp.write_text(" ".join([state, *names]))


def install_test_programs() -> None:
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), str(SERVERS / "bin"), "/usr/sbin"])
    missing = [package for program, package in DEBIAN_PACKAGES.items() if not shutil.which(program)]
    if missing and shutil.which("apt-get") and os.geteuid() == 0:
        print("Installing with apt-get:", *missing, flush=True)
        quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        subprocess.run(["apt-get", "update", "-qq"], env=quiet)
        subprocess.run(["apt-get", "install", "-qq", "-y", "--no-install-recommends", *missing], env=quiet)
    conda = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    if conda and (missing := [program for program in CONDA_PROGRAMS if not shutil.which(program)]):
        print("Installing from conda-forge:", *missing, flush=True)
        verb = "install" if (SERVERS / "conda-meta").exists() else "create"
        subprocess.run([conda, verb, "-qy", "-p", SERVERS, "--override-channels", "-c", "conda-forge", *missing])


def test(arguments: list[str]) -> int:
    """The whole suite runs in two parts: most tests on three workers, and then alone those that race a clock."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each of the tests' many processes compiles foveate anew.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # On busy cores its threads spin while they wait for each other.
    pytest = [PYTHON, "-m", "pytest", *arguments]
    if not all(re.fullmatch(r"-[qvx]+|--durations=\d+", argument) for argument in arguments):
        return subprocess.call(pytest, cwd=ROOT)
    parts = ["-m", "not timed", "-n", "3", "--dist", "loadgroup", "--no-loadscope-reorder"], ["-m", "timed"]
    return max(abs(subprocess.call(pytest + part, cwd=ROOT)) for part in parts)


def main(arguments: list[str]) -> int:
    if (python := "{}.{}".format(*sys.version_info)) not in PYTHONS:
        sys.exit(f"This is Python {python}. Run start.py with Python {PYTHONS[0]} to {PYTHONS[-1]}.")
    extras = {"test", "gpu"}.intersection(arguments[:1])
    try:
        install(extras)
    except subprocess.CalledProcessError:
        sys.exit("The install failed: pip's message is above.")
    if "gpu" in extras:
        report = "from foveate.detection.devices import choose_device; print('Runs will use:', choose_device('auto'))"
        return subprocess.call([PYTHON, "-c", report])
    if "test" in extras:
        install_test_programs()
        return test(arguments[1:])
    command = [PYTHON.with_name("foveate"), *arguments]
    if os.name != "nt":  # Then no launcher stays in the process list, with a password among its arguments.
        os.execv(command[0], command)
    process = subprocess.Popen(command)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the command too, which needs a moment to stop
    return process.wait()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
