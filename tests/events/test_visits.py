import cv2
import numpy as np
import pytest

from foveate.pose import Pose
from tests.events.watch import Watch, person, walk
from tests.geo.world import degrees, geo


def ended(*sightings):
    """The end of a track that moved in the picture. A sighting is its score, wholeness, place and the drone's east."""
    watch = Watch()
    for score, whole, place, east in sightings:
        watch.play([person(300, score=score, whole=whole, geo=place)], pose=Pose(*degrees(east, 0)))
    return watch.play([[]]).events[-1].fields


@pytest.mark.parametrize(("whole", "place"), [(False, geo(0, 0)), (True, geo(0, 0, 70)), (True, None)])
def test_a_whole_near_view_replaces_one_that_was_cut_off_far_or_not_placed(whole, place):
    end = ended((0.9, whole, place, 0), (0.8, True, geo(1, 0), 0), (0.9, whole, place, 0))
    assert (end["frame"], end["geo"], end["score"]) == (1, geo(1, 0), 0.9)


@pytest.mark.parametrize(("later", "still"), [(geo(3, 0), True), (geo(8, 0), False), (None, False)])
def test_what_moves_in_the_picture_is_still_only_if_its_place_stays(later, still):
    assert ended((0.8, True, geo(0, 0), 0), (0.8, True, later, 30))["still"] is still


def test_an_approaching_objects_best_picture_is_its_largest_unmarked_and_at_the_sources_resolution():
    path = [person(100, 450, 30, score=0.9), person(90, 450, 190, score=0.9), person(80, 450, 300, score=0.55), []]
    end = Watch().play(path).events[-1]
    picture = cv2.imdecode(np.frombuffer(end.pictures["picture"], np.uint8), cv2.IMREAD_COLOR)
    assert (end.fields["frame"], picture.shape, np.ptp(picture)) == (2, (450, 450, 3), 0)
    assert np.multiply(end.fields["picture_box"], 450) == pytest.approx([20, 100, 140, 400], abs=1)


def test_zones_are_listed_in_the_order_of_the_visit():
    zones = {name: [[x, 0], [x + 0.1, 0], [x + 0.1, 1], [x, 1]] for name, x in (("a", 0.2), ("b", 0.6), ("c", 0.4))}
    assert Watch(zones=zones).play(walk(800, 100)).close().events[-1].fields["zones"] == ["b", "c", "a"]
