import numpy as np
import pytest

from foveate.attention.gaze import Gaze, Interrupt, peak_regions, sphere_regions, winner_take_all
from foveate.frame import Frame
from foveate.grid import Grid
from foveate.optics.equirect import Equirect

SPOTS = [(5, 5), (20, 5), (35, 5), (5, 25), (35, 25)]


def spots(*strengths):
    saliency = np.zeros((30, 40), np.float32)
    for (x, y), strength in zip(SPOTS, strengths, strict=False):
        saliency[y, x] = strength
    return saliency


def choices(gaze, maps):
    """The frame and the place of each fixation."""
    made = []
    for index, saliency in enumerate(maps):
        gaze.add(saliency)
        if choice := gaze.decide():
            gaze.fixate(*choice)
            made.append((index, choice[0]))
    return made


@pytest.mark.parametrize("lead", [1.2, 1.5, 3])
def test_a_region_fires_on_the_frame_that_equation_6_5_gives(lead):
    gap = (lead - 1) / (lead + 4)
    frames = next(t for t in range(1, 26) if np.log(1 + 4 * np.exp(-gap * t)) < 1.2)
    assert choices(Gaze((30, 40)), [spots(1, lead, 1, 1, 1)] * frames) == [(frames - 1, SPOTS[1])]


@pytest.mark.parametrize("saliency", [spots(), spots(1, 1, 1, 1, 1), spots(1.1, 1, 1, 1, 1)])
def test_too_small_a_lead_never_fires_as_only_25_frames_count(saliency):
    gaze = Gaze((30, 40))
    assert choices(gaze, [saliency] * 100) == []
    assert gaze.overdue and gaze.decide(force=True)
    np.testing.assert_allclose(gaze.evidence, 25 * saliency, rtol=1e-5)


def test_a_fixation_resets_all_and_its_region_recovers_from_half_in_ten_frames():
    gaze, saliency = Gaze((30, 40)), spots(1, 1)
    gaze.add(saliency)
    gaze.fixate(*gaze.decide(force=True))
    assert not gaze.evidence.any()
    omega = []
    for _ in range(12):
        gaze.add(saliency)
        omega.append(gaze.evidence[5, 5] / gaze.evidence[5, 20])
    assert omega == pytest.approx([*np.linspace(0.5, 1, 11), 1])


def test_noise_misleads_winner_take_all_more_often_than_the_msprt():
    random = np.random.default_rng(0)
    trials = [[spots(*random.normal((1.3, 1, 1, 1, 1), 0.25)) for _ in range(25)] for _ in range(60)]
    first_choices = [made[0][1] for maps in trials if (made := choices(Gaze((30, 40)), maps))]
    assert len(first_choices) > 55 and np.mean([cell == SPOTS[0] for cell in first_choices]) > 0.9
    assert np.mean([winner_take_all(maps[0]) == SPOTS[0] for maps in trials]) < 0.7


def test_peak_regions_come_strongest_first_and_never_overlap():
    masks = peak_regions(spots(1, 2, 3, 4, 5))
    assert all(mask[y, x] for mask, (x, y) in zip(masks, SPOTS[::-1], strict=True))
    assert peak_regions(np.random.default_rng(0).random((30, 40))).sum(0).max() == 1


def test_the_five_regions_of_a_sphere_follow_the_fovea_across_the_seam():
    lens = Equirect(Frame.from_rgb(np.zeros((360, 720, 3), np.uint8)))
    regions = sphere_regions(lens, Grid((720, 360), 5, 720).centres())
    shape = Grid((720, 360), 5, 720).shape
    centre, left, right, up, down = regions(None, (0, shape[0] // 2))
    degrees, equator = 360 / shape[1], shape[0] // 2
    assert centre[equator].sum() * degrees == pytest.approx(114, abs=2)
    assert centre[:, 0].sum() * degrees == pytest.approx(57, abs=2)
    assert centre[equator, -1] and left[equator, round(-108 / degrees)] and right[equator, round(108 / degrees)]
    assert up[0].all() and down[-1].all()


def test_a_sudden_movement_interrupts_once_and_a_faint_one_never():
    interrupt, motion = Interrupt(), np.zeros((30, 40), np.float32)
    motion[9:12, 29:32] = 0.1
    assert interrupt.step(motion) is None
    motion[19:22, 4:7] = 0.6
    assert interrupt.step(motion)[0] == (5, 20)
    assert [interrupt.step(np.roll(motion, step, axis=1)) for step in range(1, 6)] == [None] * 5
