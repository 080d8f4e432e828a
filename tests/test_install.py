"""What gets installed by start.py and pip, on each platform."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

import start

PYPROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))
PROJECT = PYPROJECT["project"]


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


def test_every_library_has_an_upper_bound_unless_it_is_only_data():
    extras = [text for extra in PROJECT["optional-dependencies"].values() for text in extra]
    needs = map(Requirement, PROJECT["dependencies"] + extras + PYPROJECT["build-system"]["requires"])
    unbounded = {each.name for each in needs if not {"<", "=="} & {bound.operator for bound in each.specifier}}
    assert unbounded == {"certifi", "tzdata", "foveate"}


def test_start_py_takes_the_pythons_that_pip_takes():
    assert tuple(SpecifierSet(PROJECT["requires-python"]).filter(f"3.{minor}" for minor in range(30))) == start.PYTHONS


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
