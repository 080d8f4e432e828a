import json
import pickle
import subprocess
import sys
from contextlib import suppress
from graphlib import TopologicalSorter
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from onnx import helper, numpy_helper

from foveate import detection
from foveate.detection.model import load_model
from foveate.detection.names import COCO_80, COCO_91
from foveate.engine.setup import find_model
from foveate.errors import UsageError
from foveate.settings.load import make_settings
from tests.detection.exports import export
from tests.test_layout import imports


def test_unpickling_a_model_imports_nothing_heavy(tmp_path):
    code = "import pickle, sys; pickle.load(sys.stdin.buffer); print(*sys.modules)"
    model = pickle.dumps(load_model(export(tmp_path, "yolox")))
    imported = subprocess.run([sys.executable, "-c", code], input=model, capture_output=True, check=True).stdout.split()
    assert b"foveate.detection.model" in imported
    assert not {b"onnx", b"onnxruntime", b"huggingface_hub", b"cv2"} & set(imported)


@pytest.mark.parametrize(
    ("layout", "classes", "names", "label"),
    [("yolox", 80, ["toothbrush"], [79]), ("detr", 91, ["toothbrush"], [90]), ("yolox", 3, ["class2"], [2])],
)
def test_unnamed_classes_are_cocos_or_numbered(tmp_path, layout, classes, names, label):
    assert load_model(export(tmp_path, layout, classes=classes)).labels(names) == label


def test_cocos_gaps_are_no_classes(tmp_path):
    assert len(load_model(export(tmp_path, "detr", classes=91)).labels(["all"])) == 80


DARKNET = {"motorcycle": "motorbike", "airplane": "aeroplane", "couch": "sofa", "tv": "tvmonitor"}
WATCHED = "person bicycle car motorcycle airplane bus train truck boat"
WATCHED += " bird cat dog horse sheep cow elephant bear zebra giraffe"


@pytest.mark.parametrize(
    "spell", [str, str.title, lambda name: name.replace(" ", "_"), lambda name: DARKNET.get(name, name)]
)
@pytest.mark.parametrize(
    "names", [COCO_80, COCO_91, ("__background__", *COCO_80), (*COCO_91[:12], "street sign", *COCO_91[13:])]
)
def test_with_cocos_names_the_default_is_people_vehicles_and_animals(tmp_path, names, spell):
    model = load_model(export(tmp_path, "yolov8", classes=len(names)), [spell(name) for name in names])
    assert [names[label] for label in model.labels(None)] == WATCHED.split()
    assert {names[label] for label in model.labels(["ALL", "car"])} >= set(COCO_80)


@pytest.mark.parametrize("names", [["person", "kayak", "bench"], [*COCO_80, "drone"], COCO_80[:20]])
def test_a_model_with_other_names_reports_all_of_them(tmp_path, names):
    model = load_model(export(tmp_path, "yolov8", classes=len(names)), names)
    assert model.labels(None) == model.labels(["all"]) == list(range(len(names)))


@pytest.mark.parametrize("text", ["{0: 'kayak', 1: 'Life Raft', 2: 'bøje'}", '["kayak", "Life Raft", "bøje"]'])
def test_names_come_from_the_metadata_and_match_in_any_case(tmp_path, text):
    model = load_model(export(tmp_path, "yolov8", classes=3, about={"names": text}))
    assert model.names == ("kayak", "Life Raft", "bøje")
    assert model.labels(["BØJE", " life_raft", "bøje"]) == [1, 2]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_names_come_from_the_config_above_a_hugging_face_export(tmp_path, encoding):
    config = {"model_type": "d_fine", "id2label": {"2": "c", "0": "å", "1": "b"}}
    (tmp_path / "config.json").write_text(json.dumps(config, ensure_ascii=False), encoding)
    assert load_model(export(tmp_path / "onnx", "rt-detr-logits", classes=3)).names == ("å", "b", "c")


def test_the_users_names_win_if_there_is_one_for_each_class(tmp_path):
    path = export(tmp_path, "yolov8", classes=3, about={"names": "['a', 'b', 'c']"})
    assert load_model(path, ["x", "y", "z"]).names == ("x", "y", "z")
    with pytest.raises(UsageError, match=r"2 names, but .* has 3 classes"):
        load_model(path, ["x", "y"])


@pytest.mark.parametrize("line", ["{name}", "{label} {name}", "{label}\t{name}", "  {label}: '{name}'", '"{name}",'])
def test_a_file_of_names_may_number_or_quote_them(tmp_path, line):
    names = "kayak", "Life Raft", "2 seater"
    text = "".join(line.format(label=label, name=name) + "\r\n" for label, name in enumerate(names))
    (tmp_path / "names.txt").write_text(text, "utf-16", newline="")
    given = make_settings("rtsp://camera.example", class_names=tmp_path / "names.txt").class_names
    assert load_model(export(tmp_path, "yolov8", classes=3), given).names == names


@pytest.mark.parametrize("text", ["kayak, raft, buoy", "'abc'", "{'a', 'b', 'c'}", "{-1: 'a'}", "{1e999: 'a'}"])
def test_names_that_cannot_be_read_are_not_replaced_by_cocos(tmp_path, text):
    path = export(tmp_path, "end-to-end", about={"names": text})
    with pytest.raises(UsageError, match="give them as class_names"):
        load_model(path)
    assert load_model(path, ["x", "y", "z"]).names == ("x", "y", "z")


def test_imgsz_matters_only_to_a_free_size_and_has_a_limit(tmp_path):
    assert load_model(export(tmp_path, "yolov8", about={"imgsz": "96x64"})).size == (96, 64)
    for imgsz, message in ("96x64", "imgsz is not"), ("[0, 96]", "imgsz is not"), ("99999", "sides up to 4096"):
        with pytest.raises(UsageError, match=message):
            load_model(export(tmp_path, "yolov8", free_size=True, about={"imgsz": imgsz}))


VALUES = st.recursive(
    st.none() | st.integers(-3, 99) | st.integers(5000) | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.integers() | st.text("-01a"), inner, max_size=3),
    max_leaves=5,
)
TEXTS = VALUES.map(repr) | VALUES.map(json.dumps) | st.text("[]{}():,'-e019\\\0 \n")


@given(st.dictionaries(st.sampled_from(["names", "imgsz", "task", "model_type"]), TEXTS), TEXTS)
@example({"names": "-" * 100_000 + "1", "imgsz": "[" * 1000}, "{}")
@example({"names": "{0x" + "f" * 9000 + ": 1}"}, "{}")
@example({}, "[" * 100_000)
@example({}, "9" * 9000)
def test_any_metadata_gives_a_model_or_a_usage_error(tmp_path_factory, about, labels):
    path = Path(export(tmp_path_factory.getbasetemp() / "odd", "detr", classes=3, free_size=True, about=about))
    path.with_name("config.json").write_text(f'{{"id2label": {labels}}}', "utf-8")
    with suppress(UsageError):
        assert len(load_model(str(path)).names) == 3


def test_a_graph_that_ranks_its_own_boxes_is_not_taken_for_coco_when_it_has_other_classes(tmp_path):
    model = onnx.load(path := export(tmp_path, "rt-detr"))
    model.graph.initializer.extend(numpy_helper.from_array(np.array([n]), f"n{n}") for n in (300, 366))
    ranking = helper.make_node("TopK", ["scores", "n300"], ["best", "pair"])
    model.graph.node.extend([ranking, helper.make_node("Div", ["pair", "n366"], ["query"])])
    onnx.save(model, path)
    assert load_model(path).names[-1] == "class365"


@pytest.mark.parametrize(("asked", "hint"), [("persn", "'person'"), ("People", "'person'"), ("zzz", "It has: person")])
def test_an_unknown_class_gets_a_suggestion(tmp_path, asked, hint):
    with pytest.raises(UsageError, match=f"no class '{asked}'.*{hint}"):
        load_model(export(tmp_path, "yolox")).labels(["car", asked])


@pytest.mark.parametrize(
    ("about", "message"), [({"task": "pose"}, "is a pose model"), ({"names": "['a']"}, "names 1 classes, .* has 80")]
)
def test_a_model_whose_columns_are_not_all_classes_is_refused(tmp_path, about, message):
    with pytest.raises(UsageError, match=message):
        load_model(export(tmp_path, "yolov8", about=about))


@pytest.mark.parametrize("damage", [lambda _: b"", lambda _: b"PK\x03\x04 weights", lambda whole: whole[:-2000]])
def test_a_file_that_is_not_whole_onnx_is_refused(tmp_path, damage):
    path = Path(export(tmp_path, "yolox"))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UsageError, match="not a whole ONNX file"):
        load_model(str(path))


def test_a_graph_that_does_not_run_is_refused_on_one_line(tmp_path, capfd):
    model = onnx.load(path := export(tmp_path, "yolox"))
    model.graph.node[0].op_type = "EfficientNMS_TRT"
    onnx.save(model, path)
    with pytest.raises(UsageError, match=r"^[^\n]*does not run[^\n]*EfficientNMS_TRT[^\n]*$"):
        load_model(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("spec", ["missing.onnx", ".", "detr-resnet"])
def test_a_missing_model_is_refused_with_the_choices(spec):
    with pytest.raises(UsageError, match=r"No model file.*detr-resnet-50"):
        load_model(spec)


def test_the_modules_of_detection_import_each_other_in_no_circle():
    folder = Path(detection.__file__).parent
    needs = {
        path.stem: {name.split(".")[2] for name in imports(path) if name.startswith("foveate.detection.")}
        for path in folder.glob("*.py")
    }
    assert "export" in needs["model"]  # imports inside functions count too
    TopologicalSorter(needs).prepare()


@pytest.mark.parametrize(("typed", "precision"), [(None, "auto"), ("FP32", "fp32"), ("fp16", "fp16")])
def test_the_precision_setting_reaches_the_model(tmp_path, typed, precision):
    settings = make_settings("rtsp://camera.example", model=export(tmp_path, "yolox"), precision=typed)
    assert find_model(settings, None, None).precision == precision
