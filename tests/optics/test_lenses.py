import pickle

import cv2
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from foveate.boxes import around, centres, iou, sides
from foveate.frame import Frame
from foveate.optics.equirect import Equirect
from foveate.optics.fisheye import Fisheye, find_circle
from foveate.optics.lenses import LENSES, make_lens
from foveate.optics.rays import Rectilinear, outlines
from foveate.settings import Camera

WIDTH, HEIGHT = 1536, 768


def direction(yaw, pitch):
    """East, north and up."""
    return np.stack([np.cos(pitch) * np.sin(yaw), np.cos(pitch) * np.cos(yaw), np.sin(pitch) + 0 * yaw], -1)


def colours(directions):
    """A world whose colour tells the direction."""
    return np.rint(128 + 100 * directions).astype(np.uint8)


def sphere_directions():
    y, x = np.mgrid[:HEIGHT, :WIDTH] + 0.5
    return direction((x / WIDTH - 0.5) * 2 * np.pi, (0.5 - y / HEIGHT) * np.pi)


def fisheye_picture(size, centre, radius, wall=False):
    y, x = np.mgrid[: size[1], : size[0]] + 0.5
    x, y = x - centre[0], y - centre[1]
    angle, turn = np.hypot(x, y) / radius * np.pi / 2, np.arctan2(-y, x)
    right, top, ahead = np.sin(angle) * np.cos(turn), np.sin(angle) * np.sin(turn), np.cos(angle)
    world = np.stack([right, ahead, top] if wall else [right, top, -ahead], -1)
    return colours(world) * (angle < np.pi / 2)[..., None]


def pinhole_picture(yaw_deg, pitch_deg, hfov_deg, size):
    ahead = direction(*np.radians([yaw_deg, pitch_deg]))
    right = direction(np.radians(yaw_deg + 90), 0)
    y, x = np.mgrid[: size[1], : size[0]] + 0.5
    focal = size[0] / 2 / np.tan(np.radians(hfov_deg / 2))
    rays = ahead * focal + (x - size[0] / 2)[..., None] * right + (y - size[1] / 2)[..., None] * np.cross(ahead, right)
    return colours(rays / np.linalg.norm(rays, axis=-1, keepdims=True))


def difference(a, b):
    return np.abs(a.astype(int) - b).max()


SPHERE = Frame.from_rgb(colours(sphere_directions()))
OVERHEAD = Frame.from_rgb(fisheye_picture((900, 800), (440, 405), 390))
DOME = Fisheye(OVERHEAD)


@given(st.floats(-180, 180), st.floats(-90, 90), st.floats(10, 120), st.integers(40, 200), st.integers(40, 200))
@example(180, 0, 90, 416, 416)
@example(30, 90, 60, 416, 416)
@example(-170, -70, 100, 101, 99)
def test_a_view_of_a_sphere_is_what_a_pinhole_camera_would_see(yaw, pitch, hfov, width, height):
    view = Rectilinear.towards(Equirect(SPHERE), yaw, pitch, hfov, (width, height))
    assert difference(view.cut(SPHERE), pinhole_picture(yaw, pitch, hfov, (width, height))) <= 5


@pytest.mark.parametrize(("pitch", "bearing"), [(None, (140, -50)), (None, (-60, -85)), (0, (35, -20))])
def test_a_fisheye_overhead_or_on_a_wall_gives_upright_views(pitch, bearing):
    frame = Frame.from_rgb(fisheye_picture((900, 800), (440, 405), 390, wall=pitch == 0))
    lens = make_lens("fisheye", frame, Camera(source="dome.mp4", pitch=pitch))
    view = Rectilinear.towards(lens, *bearing, 50, (120, 120))
    assert difference(view.cut(frame), pinhole_picture(*bearing, 50, (120, 120))) <= 5
    assert lens.bearings(centres(view.to_source(np.array([[59, 59, 61, 61.0]])))) == pytest.approx(
        np.array([bearing]), abs=0.05
    )


@pytest.mark.parametrize("pitch", [0, 40, -75])
def test_the_enlarged_map_cuts_the_same_detail_as_the_exact_one(pitch):
    noise = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH), np.uint8), None, 1.5)
    frame = Frame.from_rgb(np.dstack([noise] * 3))
    view = Rectilinear.towards(Equirect(frame), 175, pitch, 40, (300, 300))
    y, x = np.mgrid[:300, :300].astype(np.float32) + 0.5
    x, y = view.source_xy(x, y)
    exact = cv2.remap(noise, x - 0.5, y - 0.5, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    assert np.abs(view.cut(frame)[..., 1].astype(int) - exact).mean() < 1


@pytest.mark.parametrize("side", [40, 64, 100])
def test_shrinking_a_fine_pattern_does_not_alias(side):
    noise = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 1), np.uint8).repeat(3, 2)
    frame = Frame.from_rgb(noise)
    picture = Equirect(frame).view((600, 250, 900, 550), (side, side)).cut(frame)
    assert picture.std() < 0.35 * noise.std()  # plain bilinear sampling keeps two thirds


@given(st.floats(-300, WIDTH + 300), st.floats(0, HEIGHT), st.floats(10, 300), st.floats(10, 300))
def test_the_view_of_a_box_shows_all_of_it_and_no_margin(x, y, width, height):
    lens = Equirect(SPHERE)
    xyxy = around(np.array([x, y]), np.array([width, height]))
    axes, window, shown = lens.framing(xyxy)
    inner = np.stack(np.meshgrid(np.linspace(*xyxy[::2], 25), np.linspace(*xyxy[1::2], 25)), -1).reshape(-1, 2)
    seen = lens.rays(inner) @ axes.T
    plane = seen[:, :2] / seen[:, 2:]
    assert shown
    assert np.r_[plane.min(0), plane.max(0)] == pytest.approx(window, abs=0.01 * sides(window).max())


@pytest.mark.parametrize("x", [-20, 700, WIDTH - 20, WIDTH + 100])
@pytest.mark.parametrize("y", [HEIGHT / 2, 600])
def test_an_object_in_a_view_maps_back_to_its_own_box(x, y):
    rgb = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    cv2.ellipse(rgb, (100, int(y)), (25, 40), 0, 0, 360, (255, 255, 255), -1)
    frame = Frame.from_rgb(np.roll(rgb, x - 100, axis=1))
    lens = Equirect(frame)
    look = np.array([[x - 60, y - 80, x + 90, y + 60]])
    view = lens.view(tuple(look[0]), tuple(np.rint(lens.extents(look)[0]).astype(int).tolist()))
    left, top, width, height = cv2.boundingRect((view.cut(frame)[..., 0] > 127).astype(np.uint8))
    x0 = (x - 25) % WIDTH
    found = view.to_source(np.array([[left, top, left + width, top + height]], np.float32))
    assert iou(found, np.array([[x0, y - 40, x0 + 51, y + 41]])) > 0.88


def test_a_box_round_the_pole_spans_the_frame():
    view = Rectilinear.towards(Equirect(SPHERE), 20, -88, 60, (100, 100))
    x0, y0, x1, y1 = view.to_source(np.array([[30, 30, 70, 70.0]]))[0]
    assert (x0, x1, y1) == (0, WIDTH, HEIGHT)
    assert 0.85 * HEIGHT < y0 < 0.95 * HEIGHT


def test_scale_one_is_the_frames_own_at_the_horizon_and_narrower_near_a_pole():
    extents = Equirect(SPHERE).extents(np.array([[0, 364, 40, 404], [1520, 108, 1560, 148.0]]))
    assert extents == pytest.approx(np.array([[40, 40], [22.8, 40.4]]), abs=0.5)


def test_a_box_too_wide_for_a_pinhole_is_a_plain_crop_even_across_the_seam():
    lens = Equirect(SPHERE)
    whole = (0, 0, WIDTH, HEIGHT)
    assert lens.extents(np.array([whole], float)).tolist() == [[WIDTH, HEIGHT]]
    assert np.array_equal(lens.view(whole, (416, 208)).cut(SPHERE), SPHERE.rgb(size=(416, 208)))
    turned = lens.view((-WIDTH / 2, 0, WIDTH / 2, HEIGHT), (416, 208))
    assert difference(turned.cut(SPHERE), np.roll(SPHERE.rgb(size=(416, 208)), 208, axis=1)) <= 6
    assert turned.to_source(np.array([[104, 0, 312, 104.0]]))[0] == pytest.approx([1152, 0, 1920, 384])


@given(
    st.sampled_from([(Equirect(SPHERE), SPHERE), (DOME, OVERHEAD)]),
    st.tuples(st.floats(-100, 1600), st.floats(-50, 850)),
    st.tuples(st.floats(1, 1500), st.floats(1, 900)),
    st.tuples(st.integers(1, 130), st.integers(1, 130)),
)
def test_any_box_gives_a_picture_and_boxes_inside_the_frame(camera, corner, span, size):
    lens, frame = camera
    xyxy = (*corner, corner[0] + span[0], corner[1] + span[1])
    view = pickle.loads(pickle.dumps(lens.view(xyxy, size)))
    assert (lens.extents(np.array([xyxy])) >= 0.999).all()
    assert view.cut(frame).shape == (size[1], size[0], 3)
    x0, y0, x1, y1 = view.to_source(np.array([[0, 0, *size]], float))[0]
    assert 0 <= x0 <= min(x1, frame.size[0])
    assert 0 <= y0 <= y1 <= frame.size[1] + 1e-6


@pytest.mark.parametrize("name", LENSES)
def test_no_boxes_are_no_trouble(name):
    lens = LENSES[name](OVERHEAD)
    assert lens.extents(np.zeros((0, 4))).shape == (0, 2)
    assert lens.view((400, 400, 500, 500), (50, 50)).to_source(np.zeros((0, 4))).shape == (0, 4)


@pytest.mark.parametrize(("lens", "steradians"), [(Equirect(SPHERE), 4 * np.pi), (DOME, 2 * np.pi)])
def test_weights_add_up_to_the_solid_angle_seen(lens, steradians):
    xy = np.stack(np.meshgrid(*(np.arange(2, side, 4.0) for side in lens.size)), -1)
    assert lens.weights(xy).max() <= 1
    assert lens.weights(xy).sum() * 16 / lens.focal_px**2 == pytest.approx(steradians, rel=0.01)


def test_bearings_of_a_sphere_run_from_the_middle_to_the_right_and_up():
    bearings = Equirect(SPHERE).bearings(np.array([[768, 384], [1152, 192], [WIDTH + 384, 576.0]]))
    assert bearings == pytest.approx(np.array([[0, 0], [90, 45], [-90, -45]]))


@pytest.mark.parametrize(
    ("size", "centre", "radius"),
    [((800, 800), (400, 400), 398), ((1280, 720), (660, 350), 340), ((1280, 720), (630, 370), 620)],
)
def test_the_circle_is_found_despite_a_caption_and_dark_patches_at_its_rim(size, centre, radius):
    rgb = fisheye_picture(size, centre, radius)
    cv2.putText(rgb, "2025-01-01 12:00:00", (5, 40), cv2.FONT_HERSHEY_SIMPLEX, 1.2, (255, 255, 255), 3)
    for x, y in outlines(around(np.array(centre), np.full(2, 1.5 * radius)))[::6].astype(int).tolist():
        cv2.circle(rgb, (x, y), radius // 4, (0, 0, 0), -1)
    found_centre, found_radius = find_circle(Frame.from_rgb(rgb).luma)
    assert (*found_centre, found_radius) == pytest.approx((*centre, radius), abs=0.01 * radius)


def test_a_dark_first_frame_blinds_no_part_of_the_camera():
    rgb = np.zeros((720, 1280, 3), np.uint8)
    cv2.circle(rgb, (640, 360), 150, (200, 200, 200), -1)
    assert Fisheye(Frame.from_rgb(rgb)).weights(np.array([[5, 5], [1275, 360.0]])).min() > 0


def test_a_fisheye_that_began_in_the_dark_is_outdated_once_its_rim_shows():
    day = fisheye_picture((1280, 720), (620, 360), 340)
    lens = Fisheye(Frame.from_rgb(day // 100))
    asked = [(day // 100, 10), (day, 11), (day, 20)]
    assert [lens.is_outdated(Frame.from_rgb(rgb, time_s=time_s)) for rgb, time_s in asked] == [False, False, True]
    assert not Fisheye(Frame.from_rgb(day)).is_outdated(Frame.from_rgb(day, time_s=1000))


@pytest.mark.parametrize(("name", "circle"), [("Lunch2_000001", (1024, 1024, 1024)), ("ytb_000001", (508, 510, 505))])
def test_the_circle_of_a_real_camera_is_found(data, name, circle):
    centre, radius = find_circle(cv2.imread(str(data / "fisheye" / f"{name}.jpg"), cv2.IMREAD_GRAYSCALE))
    assert (*centre, radius) == pytest.approx(circle, rel=0.01)
