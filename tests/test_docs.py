"""The manual is true: its configs load, its code and commands run, its links lead somewhere, and it lacks nothing."""

import json
import os
import re
import runpy
import subprocess
import sys
from argparse import ArgumentParser
from dataclasses import fields
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch
from urllib.parse import unquote, urlsplit
from urllib.request import urlopen

import numpy as np
import onnx
import pytest
import typer
import yaml

from foveate.attention.policies import POLICIES
from foveate.cli import main as cli
from foveate.detection import hub, quantise, rewrite, yolox
from foveate.detection.formats import FORMATS
from foveate.detection.int8 import int8_graph
from foveate.detection.model import load_model
from foveate.optics.lenses import LENSES
from foveate.pipeline.plan import make_plan
from foveate.saliency.maps import METHODS
from foveate.settings import Camera, FixedPose, Outputs, Rule, Settings
from foveate.settings.load import make_settings
from foveate.tuning import Switches
from tests.detection.exports import export
from tests.geo.ground_models import elevation_model, slope
from tests.graph.ray_run import COMMAND_WITHOUT_RAY, WITHOUT_RAY
from tests.manual import PAGES, ROOT, anchors, commands, is_local, keys, pieces, stand_in
from tests.servers import free_port

RUN_PAGES = "README.md", "papers.md", "drones.md", "benchmarks.md"
"""The commands of the others are only parsed, to save time. Runs of files stay in one process: tests/graph has the
same kinds of run on Ray."""
OTHERS_FLAGS = {"--decode_in_inference", "--legacy", "--shm-size", "--num-cpus"}
"""Of YOLOX, Docker and Ray."""
PERSON = np.float32([[20, 10, 40, 50, 0.99, 1]])
CODE = "\n".join(piece.text for piece in pieces("code", "sh", "yaml", "python"))


def each(chosen):
    return pytest.mark.parametrize("piece", list(chosen), ids=str)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A reader's folder. The default model in their cache is a tiny one, which finds a person anywhere."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FOVEATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    graph = onnx.load(export(tmp_path / "cache", "detr", PERSON, hub.DEFAULT_SIZE, 91))
    rewrite.take_planes(graph, FORMATS["detr"].pixels, hub.DEFAULT_SIZE, 1)
    with patch.object(hub, "_default_graph", graph.SerializeToString):
        model = load_model(hub.DEFAULT)
    with patch.object(quantise, "quantised", return_value=graph):  # It has no backbone to quantise.
        int8_graph(model)
    for name in yolox.SUMS:  # A file of that name is taken before the download.
        Path(export(tmp_path / "cache", "yolov8")).replace(tmp_path / name)
    return tmp_path


@cache
def subcommands():
    with patch.object(typer.Typer, "__call__", autospec=True) as call:
        cli._dispatch()
    return typer.main.get_command(call.call_args.args[0]).commands


@cache
def bench_parser(module):
    """The module's own parser, taken as it is about to parse. None if it has none."""
    spec = find_spec(module)
    path = Path(spec.origin or Path(spec.submodule_search_locations[0], "__main__.py"))
    if "parse_args" not in path.read_text("utf-8"):
        return None
    stop = patch.object(ArgumentParser, "parse_args", autospec=True, side_effect=StopIteration)
    with stop as call, patch.dict(os.environ), pytest.raises(StopIteration):
        runpy.run_path(str(path), run_name="__main__")
    return call.call_args.args[0]


def flags_of(program, *arguments):
    if program == "foveate":
        return {flag for each in subcommands()[arguments[0]].params for flag in each.opts if flag.startswith("--")}
    return set(parser._option_string_actions) if (parser := bench_parser(program)) else set()


def parsed(program, *arguments):
    """The values by name, from the real parser."""
    if program == "foveate":
        return subcommands()[arguments[0]].make_context(arguments[0], list(arguments[1:])).params
    if parser := bench_parser(program):
        return vars(parser.parse_args(arguments))
    assert not arguments
    return {}


def inputs(values):
    """The files and addresses that a command reads."""
    names = [name for key in ("sources", "images", "scenes") for name in values.get(key) or ()]
    names += [values["folder"]] if "budgets" in values and "folder" in values else []  # of `foveate eval`
    return [re.sub(r"^\w+=", "", str(name)) for name in names]


def runnable(page):
    """Its commands that read only files of the reader's, and the reviews of their runs."""
    made = set()
    for words in (words for piece in pieces("sh", pages=[page]) for words in commands(piece)):
        values = parsed(*words)
        if (inputs(values) and all(map(is_local, inputs(values)))) or str(values.get("folder")) in made:
            made.add(str(values.get("out") or ""))
            yield words, values


def with_free_ports(text):
    return re.sub(r"(?<=127\.0\.0\.1:)\d+|^8080$", lambda _: str(free_port()), text)


def test_every_block_has_a_language_that_is_checked_here():
    known = "sh", "yaml", "json", "python", "text", "code", "link", "heading"
    assert [str(piece) for piece in pieces() if piece.kind not in known] == []


def test_every_relative_link_leads_to_a_file_and_its_heading():
    broken = []
    for piece in pieces("link"):
        link = urlsplit(piece.text)
        target = (piece.page.parent / unquote(link.path)).resolve() if link.path else piece.page
        if not link.scheme and not (target.exists() and (not link.fragment or link.fragment in anchors(target))):
            broken.append(f"{piece} {piece.text}")
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {ROOT / piece.text for piece in pieces("link", pages=PAGES[:1])}


def test_every_source_file_that_is_named_exists():
    named = [piece for piece in pieces("code") if re.fullmatch(r"[\w/]+/\w+\.py", piece.text)]
    folders = ROOT, ROOT / "lib/foveate"
    assert named and [piece.text for piece in named if not any((at / piece.text).exists() for at in folders)] == []


@each(pieces("json"))
def test_a_record_is_json(piece):
    assert json.loads(piece.text)


@each(pieces("yaml"))
def test_a_config_loads_and_could_start(piece, home, monkeypatch):
    for name in re.findall(r"\$\{(\w+)\}", piece.text):
        monkeypatch.setenv(name, "secret")
    camera = "" if "cameras" in yaml.safe_load(piece.text) else "cameras: [gate.mp4]\n"
    (home / "config.yaml").write_text(piece.text + camera, "utf-8")
    settings = make_settings("config.yaml")
    terrains = [camera.terrain for camera in settings.cameras.values() if camera.terrain]
    for path in terrains:
        elevation_model(path, slope)
    for name in settings.model, *(camera.source for camera in settings.cameras.values()):
        if Path(name).is_relative_to(home):
            stand_in(Path(name))
    assert make_plan(settings).cameras  # It opens no stream.


# The subscribers wait for messages: tests/sinks runs them against a real publisher and broker.
@each(piece for piece in pieces("python") if piece.page.name != "outputs.md")
def test_a_python_block_runs(piece, home):
    for name in re.findall(r'"([\w/]+\.(?:mp4|jpg|png|onnx|yaml))"', piece.text):
        stand_in(home / name)
    code = with_free_ports(piece.text)
    prelude = WITHOUT_RAY * ("foveate.run(" in code)
    done = subprocess.run([sys.executable, "-c", prelude + code], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert done.stdout or "print(" not in code


@each(piece for piece in pieces("sh", "code") if any(commands(piece)))
def test_a_command_parses(piece):
    for words in commands(piece):
        assert set(re.findall(r"--[\w-]+", " ".join(words))) <= flags_of(*words)
        needed = re.sub(r"\[(\[.*?\]|[^[])*?\]", "", "\n".join(words)).split("\n")  # without a synopsis's [options]
        if piece.kind == "sh" or len(words) > 2:  # A sentence may name just `foveate run`.
            parsed(*filter(None, needed))


@pytest.mark.parametrize("name", RUN_PAGES)
def test_the_commands_of_a_main_page_run(name, home):
    (page,) = (page for page in PAGES if page.name == name)
    runs = list(runnable(page))
    assert runs
    for (program, *arguments), values in runs:
        own_model = [values["model"]] if values.get("model") in arguments else []
        for file in inputs(values) + own_model:
            stand_in(home / file)
        entry = COMMAND_WITHOUT_RAY if arguments[0] == "run" else (sys.executable, "-m", program)
        command = [*entry, *map(with_free_ports, arguments)]
        before = set(home.rglob("*"))
        if arguments[0] == "review":
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
                try:
                    with urlopen(re.search(r"http://127\.0\.0\.1\S+", server.stdout.readline())[0]) as answer:
                        assert b"<html" in answer.read()
                finally:
                    server.terminate()
            continue
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, f"{arguments}: {done.stderr}"
        results = [path for path in set(home.rglob("*")) - before if path.is_file()]
        if arguments[0] == "run":
            (records,) = (path for path in results if path.name == "frames.jsonl")
            assert '"person"' in records.read_text("utf-8")
        assert results or "HOTA" in done.stdout


def test_the_tables_of_keys_hold_every_setting_with_its_default_and_nothing_else():
    defaults = [
        (name.rstrip("_"), each.default)
        for part in (Settings, Camera, Rule, Outputs)
        for name, each in part.model_fields.items()
        if name not in ("secret_url", "secret_substream", "classes_typed_at", "armed")
    ]
    defaults += [(each.name, each.default) for each in fields(Switches)]
    assert set(keys()) == {name for name, _ in defaults} | {"defaults"}
    stated = {name: [yaml.safe_load(text) for text in texts] for name, texts in keys().items()}
    plain = [(name, value) for name, value in defaults if isinstance(value, int | float | str)]
    assert [(name, value) for name, value in plain if value not in stated[name]] == []
    assert set(FixedPose.model_fields) <= {piece.text for piece in pieces("code")}


def test_every_flag_is_documented_and_every_documented_flag_exists():
    ours = {flag for name in subcommands() for flag in flags_of("foveate", name)}
    settings = {f"--{key.replace('_', '-')}" for key in keys()}  # config.md says that flags override these.
    assert ours - settings - set(re.findall(r"--[\w-]+", CODE)) == set()
    benches = {flag for piece in pieces("sh", "code") for words in commands(piece) for flag in flags_of(*words)}
    named = {found[0] for piece in pieces("code") if (found := re.match(r"--[\w-]+", piece.text))}
    assert named - ours - benches - OTHERS_FLAGS - {"--help"} == set()


def test_the_environment_variables_of_the_docs_are_those_of_the_code():
    sources = (path for folder in ("lib", "actors", "graph", "bench") for path in (ROOT / folder).rglob("*.py"))
    read = {name for path in sources for name in re.findall(r"FOVEATE_[A-Z_]+", path.read_text("utf-8"))}
    assert set(re.findall(r"FOVEATE_[A-Z_]+", CODE)) == read


def test_every_format_policy_lens_method_and_command_is_documented():
    words = set(re.findall(r"[\w-]+", CODE))
    assert {*FORMATS, *POLICIES, *LENSES, *METHODS, *subcommands()} - words == set()
