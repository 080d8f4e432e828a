import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from bench.throughput.mot import read_sequence
from bench.throughput.scenes import About, load_scene
from foveate.errors import UsageError
from tests.bench.sequences import INI, LABELS, write_sequence

TRUTH = [[1, 1, 10.5, 12, 8, 20, 1, 1, 1], [2, 1, 11, 12, 8, 20, 1, 1, 1], [3, 2, -3, 2, 9, 21, 1, 1, 1]]


def footage(tmp_path, **parts):
    return load_scene(write_sequence(tmp_path / "walk", **parts), tmp_path / "made").cameras["walk"]


def ending(columns):
    return re.sub(r"(?m),1,1,[.\d]+$", columns, LABELS)


def counted_from(first):
    return re.sub(r"(?m)^\d", lambda frame: str(int(frame[0]) + first - 1), LABELS)


@pytest.mark.parametrize(
    "parts",
    [
        {},
        {"labels": ending(",1,-4.15,7.35,0")},  # MOT15
        {"labels": ending(",1,-1,-1")},
        {"labels": ending("")},
        {"labels": LABELS + "3,3,1,1,9,9,0,3,1\n4,1,1,1,9,9,1,1,1"},  # a car, and a frame with no picture
        {"labels": LABELS.replace(",", "\t").replace("\n", "\r\n\r\n"), "encoding": "utf-16"},
        {"labels": LABELS.replace(",", "  "), "encoding": "utf-8-sig"},
        {"labels": LABELS.replace(",", "; ").replace("\n", ";\n")},
        {"ini": "[SEQUENCE]\r\n\tFrameRate = '20/2' ; halved\r\n", "names": ("8.PNG", "9.PNG", "10.PNG")}
        | {"labels": counted_from(8)},
        {"names": ("frame_0.JPG", "frame_1.JPG", "frame_2.JPG")},
        {"names": ("0.jpg", "1.jpg", "2.jpg", "._0.jpg"), "labels": counted_from(0)},
    ],
)
def test_a_sequence_as_editions_and_people_write_it_gives_the_same_footage(tmp_path, parts):
    made = footage(tmp_path, **parts)
    assert made.about == About(64, 48, 10, 3, "flat", ["person"])
    assert made.truth().tolist() == TRUTH


@pytest.mark.parametrize("columns", ["0,1", "0,2", "0,6", "0,7", "1,8", "0,12"])
def test_a_distractor_is_kept_but_not_counted(tmp_path, columns):
    assert footage(tmp_path, labels=f"{LABELS}3,9,1,1,9,9,{columns},1").truth()[:, 6].tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"ini": None}, r"seqinfo.ini is missing.*frameRate"),
        ({"ini": "frameRate=10"}, "no section headers"),
        ({"ini": INI.replace("=10", "=29,97")}, "frameRate=29.97"),
        ({"ini": INI.replace("=65", "=1920")}, "the pictures are 65×48"),
        ({"names": ("1.png",)}, "no numbered pictures"),
        ({"names": ("1.jpg", "3.jpg")}, "3.jpg comes where picture 2 should"),
        ({"names": ("301.jpg", "302.jpg")}, "labels none of the pictures"),
        ({"labels": None}, "test sequences have no labels"),
        ({"labels": ""}, "counts no person"),
        ({"labels": "frame,id,x,y,w,h\n" + LABELS}, "line 1: 'frame,id"),
        ({"labels": LABELS + "\n3,3,1,1"}, "line 5: "),
        ({"labels": LABELS.replace("11.5", "nan")}, "line 1: .*not finite"),
        ({"labels": ending(",1,0,1")}, "line 1: .*a person is 1"),
        ({"labels": LABELS.replace("3,2,", "2,1,")}, "line 3: .*id twice"),
    ],
)
def test_a_sequence_that_would_be_scored_wrongly_is_refused_on_one_line(tmp_path, parts, message):
    with pytest.raises(UsageError, match=f"^[^\n]*{message}[^\n]*$"):
        footage(tmp_path, **parts)


def test_a_picture_of_another_size_is_named_and_no_video_is_kept(tmp_path):
    Image.new("RGB", (32, 24)).save(write_sequence(tmp_path / "walk") / "img1" / "000004.jpg")
    with pytest.raises(UsageError, match=r"000004\.jpg: it is not 65×48"):
        load_scene(tmp_path / "walk", tmp_path / "made")
    assert not any((tmp_path / "made").iterdir())


def test_a_folder_of_sequences_is_cameras_and_any_other_says_what_to_give(tmp_path):
    write_sequence(tmp_path / "MOT17/train/busy"), write_sequence(tmp_path / "MOT17/train/empty", labels="")
    assert list(load_scene(tmp_path / "MOT17/train", tmp_path / "made").cameras) == ["busy", "empty"]
    for name, message in ("MOT17", "the folder just above"), ("MOT71", "--scenes"):
        with pytest.raises(UsageError, match=message):
            load_scene(tmp_path / name, tmp_path / "made")


@settings(max_examples=300)
@given(st.booleans(), st.integers(0, 99), st.integers(0, 9), st.text('019e.-/,;=[]"%\t\n \0é', max_size=6))
def test_any_damage_gives_a_sequence_or_a_usage_error(tmp_path_factory, in_labels, start, length, text):
    whole = LABELS if in_labels else INI
    damaged = {"labels" if in_labels else "ini": whole[:start] + text + whole[start + length :]}
    with suppress(UsageError):
        sequence = read_sequence(write_sequence(tmp_path_factory.getbasetemp() / "damaged", **damaged))
        assert sequence.fps > 0 and set(sequence.people()[:, 0]) <= {1, 2, 3}
