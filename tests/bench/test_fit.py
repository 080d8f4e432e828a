from dataclasses import fields

import numpy as np

from bench import fit
from bench.throughput.recording import Take, record, replay, score
from bench.throughput.scenes import load_scene
from foveate.tuning import Switches, Tuning


def made_scores(slopes):
    """Scenes whose HOTA is linear in the move."""
    return lambda jobs: np.array([(0.5 + slopes[scene] @ move, 0.8) for scene, _, move in jobs])


def left_out_gains(slopes):
    random, scores = np.random.default_rng(0), made_scores(slopes)
    found = fit.gradients(scores, len(slopes), 200, random)
    checked = fit.left_out(scores, found, 2, random)
    return found, checked[:, 1, 0] - checked[:, 0, 0]


def test_a_gain_that_scenes_share_shows_on_the_scene_left_out():
    slopes = np.zeros((3, len(fit.NAMES)))
    slopes[:, :2] = 0.02, -0.01
    found, gains = left_out_gains(slopes)
    assert np.allclose(found, slopes, atol=0.002) and np.allclose(gains, 0.025, atol=0.002)


def test_a_gain_of_one_scene_alone_does_not_show():
    found, gains = left_out_gains(0.02 * np.eye(3, len(fit.NAMES)))
    assert found.max() > 0.015 and abs(gains).max() < 0.002


def test_a_move_changes_every_parameter_of_the_tracker_and_keeps_shares_under_one():
    now, up = Tuning(), fit.moved(np.ones(len(fit.NAMES)))
    assert len(up) > 10 and not up.keys() & {each.name for each in fields(Switches)}
    assert all(value > getattr(now, name) for name, value in up.items())
    assert all(value < 1 for name, value in up.items() if getattr(now, name) < 1 and not name.endswith("_s"))


def test_the_tracker_alone_gives_the_tracks_of_the_recorded_run_until_a_parameter_changes(data, tmp_path):
    take = Take(load_scene("station", tmp_path), str(data / "models" / "yolox_nano.onnx"), 5, 0.8, tmp_path / "take")
    for backwards, records in record(take).items():
        replayed = list(replay(take, backwards, Tuning()))
        assert [index for index, *_ in replayed] == sorted([0, 2, 5, 7, 10, 12, 15, 17], reverse=backwards)
        assert records[-1]["objects"]
        for (*_, tracks), real in zip(replayed, records, strict=True):
            scores = {one["id"]: (one["score"], one["confirmed"]) for one in real["objects"]}
            assert {one["id"]: (one["score"].round(4), one["confirmed"]) for one in tracks} == scores
    assert score(take, True, Tuning())[0] > 0.2 > score(take, True, Tuning(birth_score=2))[0]
