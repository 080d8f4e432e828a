import pytest
from PIL import Image

from bench.throughput.scenes import load_scene
from foveate.errors import UsageError
from foveate.evaluation.truth import About
from tests.evaluation.sequences import write_sequence


def test_a_mot_sequence_becomes_a_video_with_even_sides(tmp_path):
    made = load_scene(write_sequence(tmp_path / "walk"), tmp_path / "made").cameras["walk"]
    assert made.about == About(64, 48, 10, 3, "flat", ["person"])
    assert made.truth()[0].tolist() == [1, 1, 10.5, 12, 8, 20, 1, 1, 1]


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
