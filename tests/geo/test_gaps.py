"""The gaps of a search area, their causes, and the flights that are drawn."""

import numpy as np
import pytest
import shapely

from foveate.geo import coverage
from foveate.geo.coverage import Coverage
from foveate.geo.gaps import ranked_gaps
from foveate.geo.ground import footprint, shown_ground, unusable_ground
from foveate.geo.paths import Paths
from foveate.geo.shapes import area_m2, enclosed, joined
from foveate.pose import Pose
from foveate.report import utc_text
from tests.geo.test_ground import FLAT, SIZE
from tests.geo.world import FIJI, HOME, degrees, lane, metres, ring


def gaps_of(covered):
    covered.settle()
    return ranked_gaps(covered.tiles)[0]


@pytest.mark.parametrize("home", [HOME, FIJI, (78, 15)])
def test_gaps_come_largest_first_each_with_its_place_and_the_last_thing_that_was_in_the_way(home):
    covered = Coverage(enclosed([ring(-100, 0, 100, 100, home)]))
    covered.add(lane("a", -60, 0, 100, 80, examined=False, fault="too far", home=home))
    covered.add(lane("a", -90, 0, 100, 20, examined=False, fault="blurred", home=home))
    covered.add(lane("b", -25, 0, 100, 10, examined=False, home=home) + lane("b", 70, 0, 100, 80, home=home))
    covered.add(lane("b", -70, 0, 100, 20, home=home))
    found = [gap.fields() for gap in gaps_of(covered)]
    assert [gap["cause"] for gap in found] == ["not flown", "too high", "blurred", "out of budget"]
    assert [gap["area_m2"] for gap in found] == pytest.approx([5000, 3000, 2000, 1000], rel=0.005)
    places = np.array([metres(gap["lat"], gap["lon"], home) for gap in found])
    assert abs(places - [(5, 50), (-45, 50), (-90, 50), (-25, 50)]).max() < 0.5
    assert sum(tile.searched_m2 for tile in covered.tiles) == pytest.approx(9000, rel=0.005)


def test_the_place_of_a_gap_that_surrounds_examined_ground_lies_in_the_gap():
    covered = Coverage(enclosed([ring(0, 0, 100, 100)]))
    covered.add([{"examined": [ring(20, 20, 80, 80)]}])
    (gap,) = (each.fields() for each in gaps_of(covered))
    assert 35 < abs(metres(gap["lat"], gap["lon"]) - 50).max() < 45


@pytest.mark.parametrize("seed", range(4))
def test_many_small_tiles_that_grow_line_by_line_give_the_gaps_of_one_union(monkeypatch, seed):
    monkeypatch.setattr(coverage, "MOST_CORNERS", 40)
    rng, home = np.random.default_rng(seed), (HOME, FIJI)[seed % 2]
    looks = 4 * np.cumsum(rng.integers((-25, -25, 3, 3), (20, 20, 9, 9), (70, 4)).reshape(-1, 2, 2), 1).reshape(-1, 4)
    looks[:, 2:] += 2  # So no two touch at only a corner.
    left = shapely.box(-90, -90, 90, 90) - shapely.union_all(shapely.box(*looks.T))
    covered = Coverage(enclosed([ring(-90, -90, 90, 90, home)]))
    for some in np.array_split(looks, 7):
        covered.add({"examined": [ring(*look, home)]} for look in some)
        gaps = gaps_of(covered)
    true_m2 = sorted((part.area for part in shapely.get_parts(left) if part.area > 60), reverse=True)
    assert len(covered.tiles) > 3
    assert [gap.fields()["area_m2"] for gap in gaps[: len(true_m2)]] == pytest.approx(true_m2, rel=0.03, abs=8)
    for gap in gaps:
        whole, fields = joined(piece.shape for piece in gap.pieces), gap.fields()
        assert area_m2(whole) == pytest.approx(fields["area_m2"], rel=0.02, abs=2)
        assert left.distance(shapely.Point(metres(fields["lat"], fields["lon"], home))) < 0.2


def flights(*lines):
    paths = Paths()
    legs = {leg.number: leg for leg in [paths.add(1, line) for line in lines]}
    return [len(leg.positions) for leg in legs.values() if leg.begins_flight]


def test_only_the_positions_of_one_flight_are_joined():
    def at(east, time, origin="a.mp4", **more):
        return {"camera": "a", "position": list(degrees(east, 0)[::-1]), "time": time, "origin": origin} | more

    assert flights(at(0, 0), at(10, 1), at(5, 0.5), at(11, 300), at(12, 301, "b.mp4"), at(20, 302, "b.mp4")) == [5]
    assert flights(at(0, 0), at(10, 1), at(60, 300), at(70, 301)) == [2, 2]
    assert flights(at(0, 0), at(10, 1), at(60, 2, "b.mp4"), at(900, 3, "b.mp4")) == [2, 1, 1]
    photos = [at(30 * n, n, f"{n}.jpg", utc=utc_text(seconds)) for n, seconds in enumerate((0, 3, 6, 4000, 4003))]
    assert flights(*photos) == [3, 2]


@pytest.mark.parametrize("seed", range(4))
def test_for_any_views_the_examined_ground_and_the_gaps_add_up_to_the_area(seed):
    """From straight down to above the horizon, each with unusable parts."""
    rng, home, lines = np.random.default_rng(seed), (HOME, FIJI)[seed % 2], []
    covered = Coverage(enclosed([ring(-300, -300, 300, 300, home)]))
    for _ in range(4):
        for _ in range(10):
            angles = rng.uniform((0, -90, -20, 20), (360, 5, 20, 100))
            pose = Pose(*degrees(*rng.uniform(-300, 300, 2), home), rng.choice([3, 40, 120]), *angles)
            faults = {cause: rng.random((4, 4)) < 0.2 for cause in ("blurred", "too far", "bars")}
            lines.append({"seen": footprint(pose, SIZE, FLAT, (0, 0, *SIZE))})
            lines[-1]["unusable"] = unusable_ground(pose, SIZE, FLAT, faults)
            lines[-1]["examined"] = shown_ground(pose, SIZE, FLAT, (500, 600, 1200, 1080))
        covered.add(lines[-10:])
        gaps = [gap.fields() for gap in gaps_of(covered)]
    examined_m2 = sum(tile.searched_m2 for tile in covered.tiles)
    assert examined_m2 + sum(gap["area_m2"] for gap in gaps) == pytest.approx(600**2, rel=0.003)
    assert {gap["cause"] for gap in gaps} >= {"not flown", "blurred", "out of budget"}
    assert all(shape.is_valid for shape in covered.whole().values())
