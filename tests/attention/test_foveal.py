from pathlib import Path

import cv2
import numpy as np
import pytest

from foveate.attention.arbiter import Arbiter
from foveate.attention.bids import GRANT
from foveate.attention.policies import policy_class, watcher_class
from foveate.boxes import Boxes, shared_areas
from foveate.detection.model import Model
from foveate.frame import Frame
from foveate.settings import Camera
from foveate.tuning import Tuning

MODEL = Model(Path("unused.onnx"), "yolox", (128, 128), ("person",), 114, 20)
POLICIES = ["thesis", "mr-aim", "fixed-fovea", "random-fovea"]
SIZE = (960, 480)


def picture(*targets):
    """Pale things along the middle, and bright yellow targets."""
    rgb = np.full((*SIZE[::-1], 3), 110, np.uint8)
    for x in range(330, 700, 150):
        cv2.circle(rgb, (x, 240), 14, (200, 220, 90), -1)
    for target in targets:
        cv2.circle(rgb, target, 14, (255, 235, 40), -1)
    return rgb


def looks(policy, pictures, photo=False, **camera):
    """Every look of the policy, by frame, when all are granted."""
    camera = Camera(source="made", **camera)
    watcher, arbiter = watcher_class(policy)(camera), Arbiter(camera, MODEL, policy_class(policy), Tuning())
    made = {}
    for index, rgb in enumerate(pictures):
        frame = Frame.from_rgb(rgb, index=index, time_s=index / 10, photo=photo)
        arbiter.observe(frame, watcher.watch(frame))
        if len(bids := arbiter.bid(0)):
            grants = np.zeros(1, GRANT)
            grants["size"] = bids["size"]
            (made[index],), (cut,) = arbiter.cut(frame, grants, index)
            assert cut.shape[1::-1] == tuple(bids["size"][0])
    return made


def holds(look, target):
    return bool(shared_areas(np.array([look.xyxy]), np.array([[*target, *np.add(target, 1)]]), SIZE[0]).item())


@pytest.mark.parametrize("lens", ["flat", "equirect"])
@pytest.mark.parametrize("policy", ["thesis", "mr-aim"])
def test_the_fovea_reaches_a_new_target_in_the_periphery_and_then_leaves_it(policy, lens):
    target = (900, 200)
    made = looks(policy, [picture()] * 10 + [picture(target)] * 25, lens=lens)
    on_target = {index: holds(look, target) for index, look in made.items()}
    reached = min(index for index in made if on_target[index])
    assert 10 <= reached <= 12
    assert any(index > reached and not on_target[index] for index in made)


@pytest.mark.parametrize("policy", ["thesis", "mr-aim"])
def test_without_inhibition_the_fovea_would_stay(policy, monkeypatch):
    monkeypatch.setattr("foveate.attention.gaze.INHIBITED", 1)
    made = looks(policy, [picture()] * 10 + [picture((900, 200))] * 25)
    assert len({look.xyxy for index, look in made.items() if index >= 12}) == 1


def test_the_thesis_skips_the_detector_between_decisions_unless_motion_interrupts():
    made = looks("thesis", [picture()] * 30 + [picture((100, 400))])
    assert 2 < len(made) < 20
    assert [index for index, look in made.items() if look.why == "motion"] == [30]


@pytest.mark.parametrize("policy", ["thesis", "mr-aim", "random-fovea"])
def test_the_fovea_keeps_out_of_a_mask(policy):
    made = looks(policy, [picture()] * 3 + [picture((900, 200))] * 8, mask=[[(0.8, 0), (1, 0), (1, 1), (0.8, 1)]])
    assert made and not any(holds(look, (900, 200)) for look in made.values())


@pytest.mark.parametrize("lens", ["flat", "equirect", "fisheye"])
@pytest.mark.parametrize("policy", POLICIES)
def test_every_photo_gets_a_look_even_a_blank_or_tiny_one(policy, lens):
    photos = [picture(), np.zeros((300, 500, 3), np.uint8), picture()[:17, :31].copy()]
    assert list(looks(policy, photos, photo=True, lens=lens)) == [0, 1, 2]


def test_a_detection_draws_the_thesis_back_and_a_person_lying_down_most():
    camera = Camera(source="made")
    watcher, arbiter = watcher_class("thesis")(camera), Arbiter(camera, MODEL, policy_class("thesis"), Tuning())
    standing, lying = [100, 100, 130, 180], [700, 300, 780, 330]
    for index in range(2):
        frame = Frame.from_rgb(np.full((*SIZE[::-1], 3), 110, np.uint8), index=index, time_s=index / 10)
        arbiter.observe(frame, watcher.watch(frame))
        arbiter.policy.answered([], Boxes(np.array([standing, lying]), np.ones(2), np.zeros(2, int)), Boxes.empty())
    assert holds(arbiter.policy.propose(0)[0], (720, 310))
