import os
import re

import pytest

from foveate.errors import UsageError
from foveate.settings.drawings import Drawing, save_drawing, whole_config
from foveate.settings.load import make_settings
from foveate.settings.rule_edits import RuleEdit, rule_fields, save_rule

A, B = [(0.1, 0.1), (0.9, 0.1), (0.5, 0.9)], [(0.0, 0.0), (1.0, 0.0), (1.0, 0.5)]
BLOCK = """\
# The site.
budget: 5   # calls
cameras:
  # By the road.
  gate:
    source: rtsp://admin:p#ss@gate.example/main
    password: "${GATE_PASSWORD}"
    mask:
      - [[0, 0], [1, 0], [1, 0.5]]   # the sky
    zones:
      # Where cars wait.
      barrier: [[0, 0], [1, 0], [1, 0.5]]  # first
      porch:
        - [0, 0]    # top left
        - [1, 0]
        - [1, 0.5]  # last

  # At the back.
  yard: rtsp://yard.example/main   # only a source
# The end.
"""
LAYOUTS = {
    "block": BLOCK,
    "crlf and bom": "\ufeff" + BLOCK.replace("\n", "\r\n"),
    "cr": BLOCK.replace("\n", "\r"),
    "tabs": re.sub(r"(?m)^ +", lambda spaces: "\t" * (len(spaces[0]) // 2), BLOCK),
    "no-break spaces": BLOCK.replace("  ", " \N{NO-BREAK SPACE}"),
    "capitals": BLOCK.replace("zones", "Zones").replace("cameras", "CAMERAS"),
    "only a source, no last newline": "cameras:\n    gate: 'rtsp://gate.example/😀' # here",
    "a source on the next line": "cameras:\n  gate:  # here\n    # and here\n    rtsp://gate.example/\nbudget: 5\n",
    "json": '{"cameras": {"gate": {"source": "rtsp://gate.example/"}, "yard": "rtsp://yard.example/"}}',
    "brackets": "cameras: {gate: 'rtsp://gate.example/',  # one\n  yard: 'rtsp://yard.example/',}\n",
    "empty keys": "cameras:\n  gate:\n    zones:   # none yet\n    lines: {}\n    mask:\n    source: a.mp4\n",
    "one polygon": "cameras:\n  gate:\n    source: a.mp4\n    mask:\n    - [0, 0] # a\n    - [1, 0]\n    - [1, 1]\n",
    "defaults": "defaults:\n  zones: {all: [[0, 0], [1, 0], [1, 1]]}\ncameras:\n  gate: a.mp4\n  b: b.mp4\n",
    "alias": "cameras:\n  yard: &a {source: a.mp4, zones: {z: [[0, 0], [1, 0], [1, 1]]}}\n  gate: *a  # the same\n",
    "a list": "cameras:\n  - gate=rtsp://gate.example/  # one\n  - yard.mp4\n",
}
CHANGES = [
    {"kind": "zones", "name": "no", "points": A},
    {"kind": "zones", "name": "porch", "points": A},
    {"kind": "zones", "name": "Tür, ${HOME}", "points": B},
    {"kind": "lines", "name": "1", "points": A[:2]},
    {"kind": "mask", "points": A},
    {"kind": "zones", "name": "barrier", "remove": True},
    {"kind": "mask", "points": A, "remove": True},
    {"kind": "lines", "name": "1", "remove": True},
]


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("GATE_PASSWORD", "secret")
    (path := tmp_path / "site.yaml").write_text(BLOCK)
    return path


def comments(path):
    return sorted(re.findall(r"(?:^|\s)(# [^\r\n]*)", path.read_bytes().decode("utf-8-sig")))


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_a_drawing_changes_only_its_own_shape_and_keeps_every_comment(config, text):
    config.write_bytes(text.encode())
    before, said = make_settings(config).cameras, comments(config)
    for change in CHANGES:
        save_drawing(config, Drawing(camera="gate", **change))
    after = make_settings(config).cameras
    kept = {name: corners for name, corners in before["gate"].zones.items() if name != "barrier"}
    assert after["gate"].zones == kept | {"no": A, "porch": A, "Tür, ${HOME}": B}
    assert after["gate"].model_dump(exclude={"zones"}) == before["gate"].model_dump(exclude={"zones"})
    assert after | {"gate": None} == before | {"gate": None}
    assert comments(config) == said
    saved = config.read_bytes()
    assert b"secret" not in saved and set(re.findall(rb"\r\n|\r|\n", saved)) == set(
        re.findall(rb"\r\n|\r|\n", text.encode())
    )
    assert [path.name for path in config.parent.iterdir()] == ["site.yaml"]


def test_new_shapes_are_written_as_a_person_would_write_them(config):
    save_drawing(config, Drawing(camera="gate", kind="zones", name="door", points=B))
    save_drawing(config, Drawing(camera="yard", kind="lines", name="fence", points=B[:2]))
    assert config.read_text() == BLOCK.replace(
        "# last\n", '# last\n      "door": [[0.0, 0.0], [1.0, 0.0], [1.0, 0.5]]\n'
    ).replace(
        "yard: rtsp://yard.example/main   # only a source\n",
        "yard:\n    source: rtsp://yard.example/main   # only a source\n"
        '    lines:\n      "fence": [[0.0, 0.0], [1.0, 0.0]]\n',
    )


def test_the_files_encoding_permissions_and_link_are_kept(config):
    config.write_text(BLOCK, "utf-16")
    config.chmod(0o640)
    (link := config.with_name("link.yaml")).symlink_to(config)
    save_drawing(link, Drawing(camera="yard", kind="mask", points=A))
    assert link.is_symlink() and config.stat().st_mode & 0o777 == 0o640
    assert "[0.9, 0.1]" in config.read_text("utf-16")


@pytest.mark.parametrize(
    ("text", "change", "message"),
    [
        (BLOCK, {"name": "a/b"}, "the name can't have '/' there"),
        (BLOCK, {"name": ""}, "the name must be 1 to"),
        (BLOCK, {"points": [(0, 0), (1, 1), (1, 0), (0, 1)]}, "sides cross"),
        (BLOCK, {"camera": "gone"}, "no longer has this camera"),
        (
            BLOCK + "alerts:\n  wait: {zone: barrier}\n",
            {"name": "barrier", "remove": True},
            "^the rule 'wait' uses this zone: change or remove that rule first$",
        ),
        ("cameras:\n  gate: &a\n    source: a.mp4\n  yard: *a\n", {}, "other cameras in site.yaml share"),
        ("cameras:\n  gate: [\n", {}, "site.yaml, line"),
    ],
)
def test_a_drawing_that_the_config_would_not_take_leaves_the_file_as_it_was(config, text, change, message):
    config.write_text(text)
    with pytest.raises(UsageError, match=message):
        save_drawing(config, Drawing(**{"camera": "gate", "kind": "zones", "name": "new", "points": A} | change))
    assert (config.read_text(), len(list(config.parent.iterdir()))) == (text, 1)


def test_a_config_that_is_read_only_stays_so_and_the_line_to_add_is_given(config, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # Root may write to any file.
    with pytest.raises(UsageError, match=re.escape('`lines: {"door": [[0.1, 0.1], [0.9, 0.1]]}`')):
        save_drawing(config, Drawing(camera="gate", kind="lines", name="door", points=A[:2]))
    assert config.read_text() == BLOCK


def test_a_whole_config_loads_and_holds_no_secret(config):
    cameras = make_settings(config).cameras
    config.write_text(text := whole_config(cameras))
    assert "secret" not in text and "p#ss" not in text
    assert make_settings(config).cameras["gate"].zones == cameras["gate"].zones


@pytest.mark.parametrize("home", ["cameras:\n  gate:\n    source: a.mp4\n", "cameras: {gate: a.mp4}\ndefaults:\n"])
def test_a_variable_in_another_shape_stays_a_variable(config, monkeypatch, home):
    monkeypatch.setenv("EDGE", "0.25")
    shape = "[[0, 0], [1, 0], ['${EDGE}', 0.5]]"
    config.write_text(f"{home}    zones: {{z: {shape}}}\n    mask: {shape}\n")
    for change in CHANGES:
        save_drawing(config, Drawing(camera="gate", **change))
    monkeypatch.setenv("EDGE", "0.75")
    gate = make_settings(config).cameras["gate"]
    assert [gate.zones["z"]] == gate.mask == [[(0, 0), (1, 0), (0.75, 0.5)]]


def test_a_line_is_saved_and_removed_with_the_names_of_its_directions(config):
    door = {"camera": "gate", "kind": "lines", "name": "door"}
    save_drawing(config, Drawing(**door, points=A[:2], directions={"left": "in", "right": "out"}))
    assert make_settings(config).cameras["gate"].directions == {"door": {"left": "in", "right": "out"}}
    save_drawing(config, Drawing(**door, remove=True))
    assert make_settings(config).cameras["gate"].directions == {}


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_rules_are_made_changed_and_removed_and_all_else_stays(config, text):
    config.write_bytes(text.encode())
    before, said = make_settings(config).cameras, comments(config)
    night = {"hours": "22:00-06:00", "days": ["fri"], "classes": ["${HOME}"], "pause": 60}
    for name, rule in ("no", {}), ("b", {}), ("c", {"down": 0}), ("b", night), ("no", None), ("c", None):
        save_rule(config, RuleEdit(name=name, rule=rule), bool)
    after = make_settings(config)
    assert {name: rule_fields(rule) for name, rule in after.alerts.items()} == {"b": night}
    assert (after.cameras, comments(config)) == (before, said)
    for name, rule in ("b", None), ("again", {}):
        save_rule(config, RuleEdit(name=name, rule=rule), bool)
    assert list(make_settings(config).alerts) == ["again"]


def test_a_changed_rule_keeps_its_variables_and_one_that_is_wrong_is_not_saved(config, monkeypatch):
    monkeypatch.setenv("NIGHT", "22-6")
    config.write_text(BLOCK + "alerts:\n  night:\n    Hours: ${NIGHT}  # as agreed\n")
    save_rule(config, RuleEdit(name="night", rule={"hours": "22:00-06:00", "clip": True}), bool)
    assert (text := config.read_text()).endswith('  night: {"hours": "${NIGHT}", "clip": true}  # as agreed\n')
    for name, rule, message in ("a", {"zone": "porh"}, "did you mean 'porch'"), ("a/b", {}, "can't have '/'"):
        with pytest.raises(UsageError, match=message):
            save_rule(config, RuleEdit(name=name, rule=rule), bool)
    assert config.read_text() == text
