"""The rules of the source tree: imports point one way (graph, actors, lib), and the library needs no Ray."""

import ast
import doctest
import importlib
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDERS = {"foveate": ROOT / "lib/foveate", "foveate.actors": ROOT / "actors", "foveate.graph": ROOT / "graph"}
MODULES = {
    ".".join([package, *path.relative_to(folder).with_suffix("").parts]).removesuffix(".__init__"): path
    for package, folder in FOLDERS.items()
    for path in sorted(folder.rglob("*.py"))
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [("lib", ("ray.", "foveate.actors.", "foveate.graph.", "bench.")), ("actors", ("foveate.graph.", "bench."))],
)
def test_imports_point_one_way(folder, forbidden):
    found = {
        (path.relative_to(ROOT).as_posix(), name)
        for path in (ROOT / folder).rglob("*.py")
        for name in imports(path)
        if f"{name}.".startswith(forbidden)
    }
    starts_the_graph = ("lib/foveate/pipeline/session.py", "lib/foveate/cli/")
    assert {(path, name) for path, name in found if not path.startswith(starts_the_graph)} == set()


def test_the_whole_library_imports_without_ray():
    library = [name for name, path in MODULES.items() if path.is_relative_to(FOLDERS["foveate"])]
    library = [name for name in library if not name.startswith("foveate.cli.")]
    code = f"import sys; sys.modules['ray'] = None; import {', '.join(library)}"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_wheel_takes_every_module_and_data_file():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]
    taken = {
        path
        for package in listed["packages"]
        for pattern in ("*.py", *listed["package-data"].get(package, ()))
        for path in MODULES[package].parent.glob(pattern)
    }
    files = {path for folder in FOLDERS.values() for path in folder.rglob("[!.]*") if path.is_file()}
    assert {path for path in files - taken if "__pycache__" not in path.parts} == set()


def test_no_folder_at_the_root_shadows_the_package():
    assert not (ROOT / "foveate").exists()


@pytest.mark.parametrize("name", [name for name, path in MODULES.items() if ">>>" in path.read_text(encoding="utf-8")])
def test_the_examples_in_docstrings_hold(name):
    failed, attempted = doctest.testmod(importlib.import_module(name))
    assert attempted and not failed
