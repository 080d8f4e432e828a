"""What gets installed by start.py, and what differs between platforms."""

import subprocess
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement

import start
from foveate import machine

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]


@pytest.mark.parametrize(
    ("system", "processor", "runtime"),
    [
        ("linux", "x86_64", "onnxruntime-gpu"),
        ("win32", "AMD64", "onnxruntime-gpu"),
        ("linux", "aarch64", "onnxruntime"),
        ("win32", "ARM64", "onnxruntime"),
        ("darwin", "arm64", "onnxruntime"),
    ],
)
def test_each_platform_gets_one_onnx_runtime_with_or_without_the_gpu_extra(system, processor, runtime):
    platform = {"sys_platform": system, "platform_machine": processor}
    for extra in [], PROJECT["optional-dependencies"]["gpu"]:
        needs = map(Requirement, PROJECT["dependencies"] + extra)
        names = {each.name for each in needs if not each.marker or each.marker.evaluate(platform)}
        assert {name for name in names if name.startswith("onnxruntime")} == {runtime}


def test_start_py_installs_the_gpu_extra_in_its_own_environment_and_keeps_it(tmp_path, monkeypatch):
    for folder in ".venv", "build":
        (tmp_path / folder).mkdir()
    (tmp_path / "pyproject.toml").write_text("first")
    installs = []
    monkeypatch.setattr(start, "ROOT", tmp_path)
    monkeypatch.setattr(start, "VENV", tmp_path / ".venv")
    monkeypatch.setattr(start.venv, "create", lambda *_, **__: None)
    monkeypatch.setattr(start.subprocess, "call", lambda _: 0)
    monkeypatch.setattr(start.subprocess, "run", lambda words, check: installs.append((words[0], str(words[-1]))))

    start.install(set())
    assert start.main(["gpu"]) == 0
    start.install(set())
    start.install({"test"})
    (tmp_path / "pyproject.toml").write_text("second")
    start.install(set())
    assert installs == [(start.PYTHON, f"{tmp_path}{extras}") for extras in ("", "[gpu]", "[gpu,test]", "[gpu,test]")]


def test_on_windows_the_process_that_cleans_up_gets_a_console_of_its_own(monkeypatch):
    """The flags are those of Microsoft's "Process Creation Flags". This has not run on Windows."""
    monkeypatch.setattr(subprocess, "CREATE_NO_WINDOW", 0x08000000, raising=False)
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
    monkeypatch.setattr(machine, "sys", SimpleNamespace(platform="win32"))
    assert machine.detached() == {"creationflags": 0x08000200}
