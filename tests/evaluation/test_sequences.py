import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foveate.errors import UsageError
from foveate.evaluation.sequences import read_sequence, sequence_folders
from tests.evaluation.sequences import INI, LABELS, write_sequence
from tests.manual import stand_in

TRUTH = [[1, 1, 10.5, 12, 8, 20, 1, 0], [2, 1, 11, 12, 8, 20, 1, 0], [3, 2, -3, 2, 9, 21, 1, 0]]


def footage(tmp_path, **parts):
    return read_sequence(write_sequence(tmp_path / "walk", **parts))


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
        {"labels": "# frame_id, track_id, x, y, w, h\n" + ending("")},
        {"labels": LABELS + "3,3,1,1,9,9,0,3,1\n4,1,1,1,9,9,1,1,1"},  # a car, and a frame with no picture
        {"labels": LABELS.replace(",", "\t").replace("\n", "\r\n\r\n"), "encoding": "utf-16"},
        {"labels": LABELS.replace(",", "  "), "encoding": "utf-8-sig"},
        {"labels": LABELS.replace(",", "; ").replace(".", ",").replace("\n", ";\n")},
        {"ini": "[SEQUENCE]\r\n\tFrameRate = '20/2' ; halved\r\n", "names": ("8.PNG", "9.PNG", "10.PNG")}
        | {"labels": counted_from(8)},
        {"names": ("frame_0.JPG", "frame_1.JPG", "frame_2.JPG")},
        {"names": ("0.jpg", "1.jpg", "2.jpg", "._0.jpg"), "labels": counted_from(0)},
    ],
)
def test_a_sequence_as_editions_and_people_write_it_gives_the_same_footage(tmp_path, parts):
    made = footage(tmp_path, **parts)
    assert (made.size, made.fps, len(made.photos), made.counted_classes()) == ((65, 48), 10, 3, ["person"])
    assert made.rows_of(["person"]).tolist() == TRUTH


@pytest.mark.parametrize("columns", ["0,1", "0,2", "0,6", "0,7", "1,8", "0,12"])
def test_a_distractor_is_kept_but_not_counted(tmp_path, columns):
    assert footage(tmp_path, labels=f"{LABELS}3,9,1,1,9,9,{columns},1").rows_of(["person"])[:, 6].tolist() == [
        1,
        1,
        1,
        0,
    ]


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"ini": None}, "--fps, or a seqinfo.ini with frameRate"),
        ({"ini": "frameRate=10"}, "no section headers"),
        ({"ini": INI.replace("=10", "=29,97")}, "frameRate=29.97"),
        ({"ini": INI.replace("=65", "=1920")}, "the pictures are 65×48"),
        ({"names": ("1.png",)}, "no numbered pictures"),
        ({"names": ("1.jpg", "3.jpg")}, "3.jpg comes where picture 2 should"),
        ({"names": ("301.jpg", "302.jpg")}, "labels none of the pictures"),
        ({"labels": None}, "test sequences have no labels"),
        ({"labels": "1,1,0.1,0.2,0.3,0.4"}, "from 0 to 1"),
        ({"labels": "1,1,100,200,30,40"}, "outside the 65×48 picture"),
        ({"labels": "1,1,9,9,-3,4"}, "negative width"),
        ({"labels": "1,-1,9,9,3,4"}, "draw tracks and not shapes"),
        (
            {"labels": "".join(f"{n},1,9,9,3,4\n" for n in range(1, 12, 2)), "names": [f"{n}.jpg" for n in range(12)]},
            "one frame in 2",
        ),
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


def test_a_video_beside_its_labels_counts_pixels_from_0_and_frames_from_0_or_1(tmp_path):
    stand_in(tmp_path / "Gate.MP4")
    for first in 0, 1:
        (tmp_path / "GT.txt").write_text(counted_from(first))
        sequence = read_sequence(tmp_path)
        assert (sequence.size, sequence.fps, len(list(sequence.frames()))) == ((256, 128), 10, 8)
        assert sequence.rows_of(["person"])[0].tolist() == [1, 1, 11.5, 13, 8, 20, 1, 0]
    stand_in(tmp_path / "yard.mp4")
    with pytest.raises(UsageError, match="has 2 videos"):
        read_sequence(tmp_path)


@pytest.mark.parametrize("place", ["gt/labels.txt", "labels.txt"])
@pytest.mark.parametrize("names", ["Life_Raft\nPedestrian\ncar", "\ufeff'life raft'\r\n\r\nperson \r\nCar\r\n"])
def test_cvats_export_has_the_classes_of_its_labels_txt(tmp_path, place, names):
    rows = "1,1,1,1,9,9,1,2,1.0\n1,1,20,1,9,9,1,1,1.0\n2,3,1,1,9,9,0,3,1.0\n"
    (write_sequence(tmp_path, None, rows) / place).write_text(names, "utf-8", newline="")
    sequence = read_sequence(tmp_path, fps=25)
    assert (sequence.fps, sequence.counted_classes()) == (25, ["life raft", "person"])
    assert sequence.rows_of(["life raft", "car"]).tolist() == [[1, 1, 20, 1, 9, 9, 1, 0], [2, 3, 1, 1, 9, 9, 0, 1]]
    (tmp_path / "gt/gt.txt").write_text(ending(""))
    with pytest.raises(UsageError, match="not every row has a class"):
        read_sequence(tmp_path, fps=25)


def test_a_folder_is_one_sequence_or_holds_several(tmp_path):
    folders = [write_sequence(tmp_path / "MOT17/train" / name) for name in ("busy", "empty")]
    assert (sequence_folders(tmp_path / "MOT17/train"), sequence_folders(folders[0])) == (folders, folders[:1])
    for name, message in ("MOT17", "the folder just above"), ("task.zip", "unzip"):
        with pytest.raises(UsageError, match=message):
            sequence_folders(tmp_path / name)


@settings(max_examples=300)
@given(st.booleans(), st.integers(0, 99), st.integers(0, 9), st.text('019e.-/,;=[]"%\t\n \0é', max_size=6))
def test_any_damage_gives_a_sequence_or_a_usage_error(tmp_path_factory, in_labels, start, length, text):
    whole = LABELS if in_labels else INI
    damaged = {"labels" if in_labels else "ini": whole[:start] + text + whole[start + length :]}
    with suppress(UsageError):
        sequence = read_sequence(write_sequence(tmp_path_factory.getbasetemp() / "damaged", **damaged))
        assert sequence.fps > 0 and set(sequence.rows[:, 0]) <= {1, 2, 3}
