import shutil
import subprocess

import pytest
from typer import Typer
from typer.testing import CliRunner

from foveate.cli.history import history as command


@pytest.fixture
def history():
    """Runs `foveate history` in this process. Its result has `stdout` and `stderr`."""
    (app := Typer()).command()(command)
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("can't mount a small tmpfs here")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)
