from pathlib import Path

import pytest

from foveate.detection.model import Model
from foveate.errors import UsageError
from foveate.settings.load import make_settings
from foveate.settings.rules import rules_of

SITE = """\
cameras:
  gate:
    source: gate.mp4
    zones: {barrier: [[0, 0], [1, 0], [1, 1]]}
    lines: {door: [[0.5, 0], [0.5, 1]]}
  yard: {source: yard.mp4, classes: [car]}
"""
MODEL = Model(Path(), "yolox", (416, 416), ("person", "car"), 114, 24)


def rules(tmp_path, text):
    """Each camera's rules, from a config whose line 7 is the first of `text`."""
    (tmp_path / "site.yaml").write_text(SITE + text)
    settings = make_settings(tmp_path / "site.yaml")

    def spelled(classes):
        return [MODEL.names[label] for label in MODEL.labels(classes)]

    return {name: rules_of(name, camera, settings.alerts, spelled) for name, camera in settings.cameras.items()}


def test_a_rule_goes_to_the_cameras_that_it_names_or_that_have_its_zone(tmp_path):
    text = "alerts:\n  any:\n  inside: {Zone: barrier, classes: Person, Min-Stay: 2}\n  cars: {cameras: yard}"
    found = rules(tmp_path, text)
    assert {name: list(own) for name, own in found.items()} == {"gate": ["any", "inside"], "yard": ["any", "cars"]}
    assert (found["gate"]["inside"].classes, found["gate"]["inside"].min_stay) == (["person"], 2)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("  roof:\n    source: a.mp4\n    lines:\n      edge: [[0.5, 0]]", 10, "2 to 1000 points"),
        ("  roof:\n    source: a.mp4\n    lines:\n      edge: [0.5, 0]", 10, "2 to 1000 points"),
        ("  roof: {source: a.mp4, lines: {edge: [[0, 1], [0, 1]]}}", 7, "all the same"),
        ("  roof: {source: a.mp4, lines: {edge: [[0, 0], [640, 1]]}}", 7, "not pixels"),
        ("  roof: {source: a.mp4, alerts: {a: {}}}", 7, "belongs at the top level"),
        ("alerts:\n  a:\n    pause: 1\n    zone: Barrier", 10, "no camera has the zone 'Barrier': did you mean"),
        ("alerts:\n  a:\n    cameras: yard\n    line: door", 10, "camera 'yard' has no line 'door'"),
        ("alerts:\n  a:\n    cameras: [gait]", 9, "no camera 'gait'"),
        ("alerts:\n  a:\n    zones: [barrier]", 9, "name one zone"),
        ("alerts:\n  a:\n    pause: 1\n    classes: [persn]", 10, "no class 'persn'"),
        ("alerts:\n  a:\n    classes: [person]", 9, "camera 'yard' reports none"),
        ("alerts:\n  a: {zone: barrier, line: door}", 8, "one rule for each"),
        ("alerts:\n  a: {direction: left}", 8, "no line"),
        ("alerts:\n  a: {line: door, min_stay: 2}", 8, "use a zone"),
        ("alerts:\n  a: {clip_after: 2}", 8, "clip: true"),
        ("alerts:\n  a:\n    pause: 5 min", 9, "plain number"),
        ("alerts:\n  a/b: {}", 8, "can't have '/'"),
        ("alerts:\n  - zone: barrier", 7, "NAME: VALUE"),
        ("outputs:\n  webhook: hooks.example/hunter2", 8, "https://HOST/PATH"),
        ("outputs:\n  webhook: ftp://me:hunter2@hooks.example", 8, "https://HOST/PATH"),
        ("outputs:\n  webhook: https://hooks .example/hunter2", 8, "https://HOST/PATH"),
        ("outputs:\n  webhook: https://hooks.example:hunter2/", 8, "host or port"),
        ("outputs:\n  public_url: https://site.example/?token=hunter2", 8, "can't hold a login"),
    ],
)
def test_a_mistake_is_refused_with_its_line_and_without_a_secret(tmp_path, text, line, words):
    with pytest.raises(UsageError) as error:
        rules(tmp_path, text)
    assert f"line {line}:" in str(error.value)
    assert words in str(error.value)
    assert "hunter2" not in str(error.value)
