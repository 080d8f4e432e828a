import numpy as np
import pytest

from foveate.events.visits import Visits
from foveate.frame import Frame
from foveate.optics.lenses import LENSES
from foveate.pose import Pose
from foveate.tracking.tracks import TRACK
from tests.geo.world import degrees, geo


def ended(*sightings):
    """The end of a track that moved in the picture. A sighting is its score, wholeness, place and the drone's east."""
    visits, tracks = Visits(), np.zeros(1, TRACK)
    tracks["id"], tracks["confirmed"], tracks["travel"] = 1, True, 5
    for n, (score, whole, place, east) in enumerate(sightings):
        frame = Frame.from_rgb(np.zeros((64, 64, 3), np.uint8), pose=Pose(*degrees(east, 0)))
        fields = {"id": 1, "score": score, "box": [20, 20, 30, 40], "frame": n, "geo": place}
        visits.sighted(fields, whole, frame, LENSES["flat"](frame))
        visits.update(tracks, {}, {"time": n})
    return visits.update(tracks[:0], {}, {"time": len(sightings)})[0].fields


@pytest.mark.parametrize(("whole", "place"), [(False, geo(0, 0)), (True, geo(0, 0, 70)), (True, None)])
def test_a_whole_near_view_replaces_one_that_was_cut_off_far_or_not_placed(whole, place):
    end = ended((0.9, whole, place, 0), (0.8, True, geo(1, 0), 0), (0.9, whole, place, 0))
    assert (end["frame"], end["geo"], end["score"]) == (1, geo(1, 0), 0.9)


@pytest.mark.parametrize(("later", "still"), [(geo(3, 0), True), (geo(8, 0), False), (None, False)])
def test_what_moves_in_the_picture_is_still_only_if_its_place_stays(later, still):
    assert ended((0.8, True, geo(0, 0), 0), (0.8, True, later, 30))["still"] is still
