import codecs
import json
import pickle
import time
import traceback
from contextlib import suppress
from pathlib import Path

import hypothesis
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveate.errors import UsageError
from foveate.names import checked_name, safe_name
from foveate.settings import Camera, Outputs, Settings
from foveate.settings.fields import with_paths
from foveate.settings.load import make_settings

CLEAN = """\
model: models/small.onnx
classes: [person, car]
budget: 10
defaults:
  revisit: 20
  min_score: 0.5
cameras:
  gate:
    source: videos/new.mp4
    lens: equirect
    revisit: 5
    zones:
      door: [[0, 0], [1, 0], [1, 0.5]]
  café: videos/café.mp4
outputs:
  mqtt_ca: ca.pem
"""
TRIANGLE = [[0, 0], [1, 0], [1, 1]]


@pytest.fixture
def load(tmp_path):
    def load(text, **flags):
        path = tmp_path / "site.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return make_settings(path, **flags)

    return load


def refusal(make, *args, **flags):
    with pytest.raises(UsageError) as raised:
        make(*args, **flags)
    assert "\n" not in str(raised.value)
    assert "hunter2" not in "".join(traceback.format_exception(raised.value, limit=0))
    return str(raised.value)


def test_a_camera_is_named_after_its_file_folder_or_host(tmp_path):
    (tmp_path / "card.1").mkdir()
    (tmp_path / "x=1.mp4").touch()
    sources = ["a/gate.mp4", tmp_path / "card.1", "rtsp://u:p@Cam.example:554/s?a=b", "mast=b.mp4", "/dev/video0"]
    settings = make_settings([*sources, str(tmp_path / "x=1.mp4"), "a+b#c.mp4", "con.mp4", "rtsp://[::1]/s"])
    assert list(settings.cameras) == ["gate", "card.1", "cam.example", "mast", "video0", "x=1", "a_b_c", "_con", "__1"]
    assert settings.cameras["mast"].source == str(Path("b.mp4").absolute())


@pytest.mark.parametrize("sources", [["a/v.mp4", "b/v.mp4"], ["Gate=a.mp4", "gate=b.mp4"], {1: "a", "1": "b"}])
def test_two_cameras_of_one_name_are_told_how_to_be_named(sources):
    assert "NAME=SOURCE" in refusal(make_settings, sources)


@pytest.mark.parametrize("name", ["a/b", "a\\b", "a+", "#", "..", "c:", "NUL", "com1.x", "a.", " a", "", "é" * 60])
def test_a_name_that_could_escape_a_topic_or_a_folder_is_refused(name):
    assert "the name" in refusal(make_settings, {name: "a.mp4"})
    assert "the name" in refusal(make_settings, "a.mp4", zones={name: [[0, 0], [1, 0], [1, 1]]})


@given(st.text(max_size=150) | st.text("./ conul1\ud800", max_size=8))
def test_any_text_can_be_made_a_safe_name(text):
    assert checked_name(safe_name(text))


def test_a_config_has_defaults_and_paths_relative_to_itself(load, tmp_path):
    settings = load(CLEAN)
    gate, cafe = settings.cameras.values()
    assert (gate.revisit, gate.min_score, cafe.revisit, cafe.min_score) == (5, 0.5, 20, 0.5)
    assert gate.source == str(tmp_path / "videos" / "new.mp4")
    assert gate.zones == {"door": [(0, 0), (1, 0), (1, 0.5)]}
    assert settings.model == str(tmp_path / "models" / "small.onnx")
    assert settings.outputs.mqtt_ca == tmp_path / "ca.pem"
    assert pickle.loads(pickle.dumps(settings)) == Settings(**settings.model_dump()) == settings


def test_any_setting_whose_type_is_a_path_is_relative_to_the_config(load, tmp_path):
    class Trial(Outputs):
        spool: Path | None = None

    assert with_paths(Trial, {"spool": "a", "zmq": "b"}, tmp_path) == {"spool": tmp_path / "a", "zmq": "b"}
    assert load(CLEAN + "out: results").out == tmp_path / "results"
    assert load(CLEAN, out="results").out == Path("results").absolute()


def test_flags_override_the_config_unless_they_are_none(load):
    text = CLEAN.replace("revisit: 5", "classes: [dog]")
    settings = load(text, budget=None, classes="bus, boat", lens="flat", zmq="tcp://127.0.0.1:1", model="hf:a/b.onnx")
    assert (settings.budget, settings.classes, settings.model) == (10, ["bus", "boat"], "hf:a/b.onnx")
    assert [(camera.lens, camera.classes) for camera in settings.cameras.values()] == [("flat", None)] * 2
    assert settings.outputs.zmq and settings.outputs.mqtt_ca
    assert refusal(load, CLEAN, budget=-1) == "budget: it should be greater than 0"


def test_python_may_give_cameras_as_paths_dicts_or_objects():
    cameras = {"a": Path("a.mp4"), "b": {"source": "b.mp4", "fps": 5}, "c": Camera(source="rtsp://u:p@h/s?k=1")}
    settings = make_settings(cameras, hfov=70)
    assert [(camera.fps, camera.hfov) for camera in settings.cameras.values()] == [(10, 70), (5, 70), (10, 70)]
    assert settings.cameras["c"].secret_url.get_secret_value() == "rtsp://h/s?k=1"


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("  ", "\t"),
        CLEAN.replace(": ", ":\t"),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
        CLEAN.replace("videos/", "videos\\").replace("models/", ".\\models\\"),
        CLEAN.replace("cameras", "Cameras").replace("min_score", "Min-Score").replace("equirect", "EQUIRECT"),
        CLEAN.replace("[person, car]", "person, car").replace("10", "'10'"),
        f"---\n{CLEAN}duration:\n---\n",
    ],
)
def test_a_config_as_people_save_it_gives_the_clean_result(load, saved):
    assert load(saved) == load(CLEAN)


def test_names_and_passwords_stay_the_text_that_was_typed(load):
    settings = load("cameras:\n  1: a.mp4\n  no: {source: 'rtsp://h/s', password: 0123, hardware_decode: no}\n  01: b")
    assert list(settings.cameras) == ["1", "no", "01"]
    assert settings.cameras["no"].password.get_secret_value() == "0123"
    assert settings.cameras["no"].hardware_decode is False


def test_cameras_may_be_a_list_and_share_settings_by_alias(load):
    text = (
        "cameras:\n- &a {source: a.mp4, fps: 3, mask: [[0, 0], [1, 0], [1, 1]]}\n- {<<: *a, source: b.mp4}\n- c=d.mp4"
    )
    cameras = load(text).cameras
    assert list(cameras) == ["a", "b", "c"]
    assert (cameras["b"].fps, cameras["b"].mask) == (3, [[(0, 0), (1, 0), (1, 1)]])


def test_the_environment_fills_in_values_and_is_never_read_as_yaml(load, monkeypatch):
    monkeypatch.setenv("SECRET", "a: #b ${C}")
    camera = load("cameras:\n  a:\n    source: rtsp://h/s\n    password: ${SECRET}\n    user: $${SECRET}").cameras["a"]
    assert (camera.user, camera.password.get_secret_value()) == ("${SECRET}", "a: #b ${C}")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_class_names_may_be_a_text_file(load, tmp_path, encoding):
    (tmp_path / "names.txt").write_bytes("person \r\n\r\ntraffic light\r\nvélo\r\n".encode(encoding))
    assert load(CLEAN + "class_names: names.txt").class_names == ["person", "traffic light", "vélo"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("revisit: 5", "revist: 5", "line 11: 'revist' is not a setting: did you mean 'revisit'?"),
        ("revisit: 5", "revisit_seconds: 5", "did you mean 'revisit'?"),
        ("budget: 10", "fps: 5", "line 3: 'fps' does not go here: it belongs under a camera or defaults"),
        ("revisit: 5", "revisit: soon", "line 11: camera 'gate': revisit: it should be a plain number"),
        ("revisit: 20", "revisit: .inf", "line 5: revisit: it should be"),
        ("revisit: 5", "Lens: flat", "line 11: 'lens' is given twice (first on line 10)"),
        ("café:", "gate:", "line 14: 'gate' is given twice (first on line 8)"),
        ("café:", "GATE:", "line 14: two cameras are named 'GATE'"),
        ("café:", "a/b:", "line 14: cameras.a/b: the name can't have '/'"),
        ("[1, 0.5]", "[1920, 540]", "line 13: camera 'gate': zones.door: the corner [1920, 540] is outside 0 to 1"),
        ("    source: videos/new.mp4\n", "", "line 8: camera 'gate' has no source"),
        ("    lens", "\tlens", "line 10: it is indented with a tab"),
        ("videos/new.mp4", '"videos\\new.mp4"', "line 9: a backslash"),
        ("videos/new.mp4", '"C:\\Users\\new.mp4"', "line 9: a backslash"),
        ("videos/new.mp4", "${NOT_SET}", "line 9: the environment variable NOT_SET is not set"),
        ("videos/new.mp4", "srt://h:1?passphrase=hunter2", "srt:// can't be read"),
        ("videos/new.mp4", "rtsp://admin:hunter2/main", "host or port is not valid"),
        ("videos/new.mp4", "rtsp:/admin:hunter2@h/main", "neither a file nor a URL"),
        ("videos/new.mp4", "admin:hunter2@h/main", "neither a file nor a URL"),
        ("revisit: 5", "password: [hunter2]", "password: it should be one line of text"),
        ("revisit: 5", "password: *hunter2", "line 11: * starts an alias"),
        ("revisit: 5", "password: !hunter2", "line 11: a value can't start with ! or &"),
        ("revisit: 5", "password: &hunter2", "line 11: a value can't start with ! or &"),
        ("revisit: 5", "password: @hunter2", "'single quotes'"),
        ("videos/café.mp4", "{source: a, password:hunter2}", "put a space after its colon"),
        ("videos/café.mp4", "{source: a, password: a,hunter2}", "holds a comma"),
        ("café: videos/café.mp4", "rtsp://admin:hunter2@h/main:", "has no source"),
        ("revisit: 5", "password: #hunter2", "line 11: password has no value"),
        ("budget: 10", "token: #hunter2", "line 3: token has no value"),
        ("revisit: 5", "password: “hunter2”", "line 11: curly quotes"),
        ("café:", "‘café’:", "line 14: curly quotes"),
        ("videos/new.mp4", "192.168.1.4:554/main", "start a URL like rtsp://"),
        ("videos/new.mp4", "<rtsp://h/main?token=hunter2>", "start a URL like rtsp://"),
        ("source:", "url:", "did you mean 'source'?"),
        ("revisit: 5", "mask: 0,0,1,0,1,0.2", "line 11: camera 'gate': mask: write a polygon as 3 to 1000 corners"),
        ("revisit: 5", "mask: [0, 0, 1, 0, 1, 0.2]", "write a polygon as"),
        ("revisit: 5", "mask: [[0, 0], [1, 0.2]]", "write a polygon as"),
        ("revisit: 5", "mask: [[0, 0.1], [0.5, 0.2], [1, 0.3]]", "lie on one line"),
        ("revisit: 5", "mask: [[0, 0], [1, 0], [0, 0.2], [1, 0.2]]", "sides cross"),
        ("door: ", "- ", "zones: it should be lines of the form `NAME: VALUE`"),
        ("revisit: 5", "pose: {lat: 1}", "pose.lon: it is missing"),
        ("revisit: 5", "min_size: 0.05", "min_size: it should be greater than or equal to 4"),
        ("budget: 10", "address: local", "line 3: address: give `auto`"),
        ("budget: 10", "address: ray://head:10001", "on a node of the cluster"),
        ("outputs:", "---\noutputs:", "a second document"),
        (CLEAN, "budget: 1", "it names no camera"),
        (CLEAN, "", "it names no camera"),
        (CLEAN, "cameras:a.mp4", "a config must be settings"),
        (CLEAN, f"```yaml\n{CLEAN}```", "line 1: the ``` lines"),
    ],
    ids=lambda text: repr(text[:25]),
)
def test_a_mistake_gets_one_line_with_its_place_and_no_secret(load, old, new, message):
    assert message in refusal(load, CLEAN.replace(old, new))


@pytest.mark.parametrize(
    "corners",
    [
        [(0, 0), (1, 0.5), (0, 1), (0.3, 0.5)],
        [(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)],
        [(0, 0), (1, 0), (1, 1), (0, 1), (0, 0), (0.4, 0.4), (0.6, 0.4), (0.5, 0.6), (0.4, 0.4)],
    ],
    ids=["concave", "closed", "with a hole"],
)
def test_a_polygon_need_not_be_plain(corners):
    assert Camera(source="a.mp4", mask=corners).mask == [corners]


def test_a_config_that_is_missing_not_unicode_or_beside_sources_is_refused(load):
    assert "can't be read" in refusal(make_settings, "missing.YML")
    assert "save it as UTF-8" in refusal(load, CLEAN.encode("cp1252"))
    assert "not both" in refusal(make_settings, ["a.mp4", "site.yaml"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * 2_000_000, "limit of 1 MB"),
        ("[" * 900_000, "nested more than 16"),
        (
            "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(99)),
            "aliases and variables",
        ),
        ("a: &a [*a]", "no such anchor"),
        ("cameras:\n" + "".join(f"  c{i}: a.mp4\n" for i in range(1001)), "limit of 1000"),
        ("a: " + "${LONG}" * 100_000, "aliases and variables"),
        ("".join(f"k{i}: 1\n" for i in range(9000)) + "<<: [" + "{}," * 30_000 + "]", "not a setting"),
        ("cameras: {a: {source: a, mask: [" + "[0, 0]," * 1001 + "]}}", "3 to 1000 corners"),
        ("cameras: {a: {source: a, mask: [" + f"{TRIANGLE}," * 101 + "]}}", "limit of 100"),
        (CLEAN.replace("door:", "".join(f"z{i}: {TRIANGLE}\n      " for i in range(100)) + "door:"), "limit of 100"),
    ],
    ids=["size", "nesting", "aliases", "loop", "cameras", "variables", "merges", "corners", "masks", "zones"],
)
def test_past_a_limit_the_refusal_is_quick(load, text, message, monkeypatch):
    monkeypatch.setenv("LONG", "x" * 30_000)
    started = time.process_time()
    assert message in refusal(load, text)
    assert time.process_time() - started < 1


def test_any_damage_to_a_config_gives_settings_or_a_usage_error(load):
    pieces = st.text(" \n\t:-[]{},&*!#?'\"\\$~=\x00a1", max_size=4) | st.sampled_from(["<<: ", "pose: ", "mask: "])

    @given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 12), pieces), min_size=1, max_size=3))
    def check(edits):
        text = CLEAN
        for start, length, piece in edits:
            text = text[:start] + piece + text[start + length :]
        try:
            assert load(text).cameras
        except UsageError as error:
            assert "\n" not in str(error)

    check()


def test_any_value_of_any_setting_gives_settings_or_a_usage_error(load):
    keys = st.sampled_from([*Settings.model_fields, *Camera.model_fields, *Outputs.model_fields, "defaults", "lat"])
    words = st.sampled_from(["", "0.5", "nan", "1e999", "a=b", "~x", "rtsp://", "rtsp://[", "udp://@:1", "x" * 5000])
    values = st.recursive(
        words | st.none() | st.text(max_size=5),
        lambda inner: st.lists(inner, max_size=4) | st.dictionaries(keys, inner, max_size=2),
        max_leaves=6,
    )

    @hypothesis.settings(max_examples=300)
    @given(keys, values)
    def check(key, value):
        camera = {"source": "a.mp4"}
        for config in {key: value}, {"cameras": {"a": camera | {key: value}}}, {"outputs": {key: value}}:
            with suppress(UsageError):
                assert load(json.dumps({"cameras": [camera]} | config)).cameras

    check()


@given(st.lists(st.sampled_from([*"@#?/:=%[] .1a\x00\n℀\udce9", "rtsp://", "udp://", "::1", "99999"]), max_size=9))
def test_any_source_gives_a_camera_or_a_usage_error(pieces):
    for source in "".join(pieces), "rtsp://" + "".join(pieces):
        with suppress(UsageError):
            (name,) = make_settings(source).cameras
            assert checked_name(name)


@pytest.mark.parametrize("start", ["", "rtsp://", "rtsp://h/"])
@pytest.mark.parametrize("piece", ["a", "/", ":", "a:", "pass", "@"])
def test_a_very_long_source_is_refused_quickly(start, piece):
    started = time.process_time()
    assert "limit of 4096" in refusal(make_settings, [start + piece * 200_000])
    assert time.process_time() - started < 1


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[2].glob("configs/*.yaml")), ids=lambda path: path.name)
def test_the_example_configs_load(path, monkeypatch):
    for name in ("GATE", "YARD", "MQTT"):
        monkeypatch.setenv(f"{name}_PASSWORD", "hunter2")
    settings = make_settings(path)
    assert settings.cameras
    assert "hunter2" not in repr(settings)


def test_too_many_zones_are_refused_with_the_limit():
    said = refusal(make_settings, "a.mp4", zones={f"z{number}": TRIANGLE for number in range(101)})
    assert said.endswith("zones: it has more than the limit of 100 entries")
