import os

import pytest

from foveate.errors import UsageError
from foveate.settings import Camera
from foveate.sources import folder
from foveate.sources.open import inspect

LARGE = folder.SMALL_BYTES


def listed(card, sizes):
    for name, size in sizes.items():
        (card / name).parent.mkdir(parents=True, exist_ok=True)
        (card / name).write_bytes(bytes(size))
    warnings = []
    return [path.relative_to(card).as_posix() for path in folder.footage(card, warnings.append)], warnings


def test_what_a_drone_and_a_computer_leave_beside_the_footage_is_skipped_quietly(tmp_path):
    wanted = ["DCIM/100MEDIA/DJI_1.MP4", "DCIM/100MEDIA/DJI_2.JPG"]
    beside = [f"DCIM/100MEDIA/{name}" for name in ("DJI_1.LRF", "dji_1.srt", "DJI_2.DNG", "._DJI_1.MP4", "PPKRAW.bin")]
    beside += ["MISC/THM/100/DJI_1.SCR", "MISC/GIS/dji.gis", "$RECYCLE.BIN/a.mp4", "__MACOSX/a.jpg", ".Trashes/a.jpg"]
    assert listed(tmp_path, dict.fromkeys(wanted + beside, LARGE) | {"desktop.ini": 9}) == (wanted, [])


@pytest.mark.parametrize("name", ["b.rw2", "b.LRF", "b.SRT", "LOST.DIR/1234"])
def test_whatever_else_may_be_footage_is_named(tmp_path, name):
    found, [warning] = listed(tmp_path, {"a.mp4": 1, name: LARGE})
    assert found == ["a.mp4"]
    assert f"skipped {name}:" in warning


def test_a_name_alone_does_not_make_a_thumbnail(tmp_path):
    wanted = {"@camp/a.jpg": 1, "Devils Thumb.jpg": LARGE, "Devils Thumb.mp4": 1, "Thumb/a.jpg": LARGE}
    assert listed(tmp_path, wanted | {"a_thumb.jpg": 1, "thumbnails/a.jpg": 1}) == (list(wanted), [])


def test_footage_beside_an_earlier_runs_results_is_read(tmp_path):
    made = dict.fromkeys(["north/frames.jsonl", "north/pictures/a/1.jpg", "north/video/a.mp4"], LARGE)
    assert listed(tmp_path, made | {"north/DCIM/a.mp4": 1}) == (["north/DCIM/a.mp4"], [])


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege there")
def test_a_linked_folder_is_read_once(tmp_path):
    listed(tmp_path, {"card/a.mp4": 1, "search/b.mp4": 1})
    (tmp_path / "search/north").symlink_to(tmp_path / "card")
    (tmp_path / "card/loop").symlink_to(tmp_path / "search")
    assert listed(tmp_path / "search", {}) == (["b.mp4", "north/a.mp4"], [])


def test_a_folder_of_too_many_files_is_refused(tmp_path, monkeypatch):
    listed(tmp_path, {f"{n}/{m}.jpg": 1 for n in range(3) for m in range(3)})
    monkeypatch.setattr(folder, "MAX_FILES", 10)
    with pytest.raises(UsageError, match="over the limit of 10 files"):
        inspect(Camera(source=str(tmp_path)))


def test_a_video_beside_a_photo_of_its_name_is_read_or_named(tmp_path):
    names = ["ch01.f4v", "ch01.jpg", "ch01.m2v"]
    found, [warning] = listed(tmp_path, dict.fromkeys([*names, "ch01.HEIC", "ch01.rw2", "ch01.xyz", "ch01.LRF"], LARGE))
    assert found == names
    assert "skipped ch01.xyz:" in warning


def test_a_gopros_chapters_play_in_order(tmp_path):
    wanted = ["GOPR0001.MP4", "GP010001.MP4", "GH010002.MP4", "GH020002.MP4", "GOPR0003.JPG", "GX010004.MP4"]
    assert listed(tmp_path, dict.fromkeys([*wanted, "GL020002.LRV"], LARGE)) == (wanted, [])


def test_a_videos_small_twin_is_paired_with_it_and_is_not_footage_itself(tmp_path):
    twins = {
        "DJI_0001.MP4": "dji_0001.lrf",
        "GX020007.MP4": "GL020007.LRV",
        "RecM01_20270102_031500_031530_6D28808_1A468F9.mp4": "RecS01_20270102_031459_031530_6D28800_A468F.mp4",
        "RecM02_DST20270702_031500_031530_0_5_9.mp4": "RecS02_DST20270702_031500_031531_0_6_1.mp4",
    }
    alone = ["GX010007.MP4", "RecM01_20270102_041500_041530_6D_1A.mp4", "RecS01_20270102_051500_051530_6D_A4.mp4"]
    found, warnings = listed(tmp_path, dict.fromkeys([*twins, *twins.values(), *alone], LARGE))
    assert (sorted(found), warnings) == (sorted([*twins, *alone]), [])
    assert {name: twin.name for name in found if (twin := folder.twin_of(tmp_path / name))} == twins
