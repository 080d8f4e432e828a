import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveate.geo.fleet import merge_finds
from tests.geo.world import geo, track


def groups(*tracks):
    return sorted(sorted(find.members) for find in merge_finds(event for events in tracks for event in events))


def test_one_object_seen_by_two_drones_and_on_a_second_pass_is_one_find():
    (find,) = merge_finds(
        track("a", 1, geo(0, 0, 9)) + track("b", 1, geo(3, 2, 6), score=0.9) + track("a", 7, geo(-2, 1), 200, 204)
    )
    assert (find.key, find.members, find.cameras) == ("a/1", ("a/1", "b/1", "a/7"), ["a", "b"])
    assert (find.score, find.geo["error_m"], find.best["picture"]) == (0.9, 6, "p.jpg")


@pytest.mark.parametrize("offset", [(0, 0), (1.2, 0), (4, 0), (-3, 3)])
def test_people_side_by_side_keep_their_own_finds_whatever_the_gps_offset_of_a_pass(offset):
    first = [track("a", n, geo(1.2 * n, 0)) for n in range(3)]
    second = [track("b", n, geo(1.2 * n + offset[0], offset[1])) for n in range(3)]
    assert groups(*first, *second) == [[f"a/{n}", f"b/{n}"] for n in range(3)]


def test_two_people_a_metre_apart_are_rarely_mixed_up_by_three_noisy_drones():
    rng, right = np.random.default_rng(5), 0
    for _ in range(50):
        places = rng.normal(0, 2, (3, 1, 2)) + np.array([[0, 0], [1, 0]]) + rng.normal(0, 0.2, (3, 2, 2))
        tracks = [track("abc"[drone], n, geo(*places[drone, n])) for drone in range(3) for n in range(2)]
        right += groups(*tracks) == [["a/0", "b/0", "c/0"], ["a/1", "b/1", "c/1"]]
    assert right >= 45


def test_two_people_in_one_photo_stay_two_and_each_is_joined_across_photos():
    def photo(number, shift):
        fields = {"origin": f"{number}.jpg", "frame": number}
        return [track("a", 10 * number + n, geo(n + shift, 0), number, number, **fields) for n in range(2)]

    assert groups(*photo(1, 0), *photo(2, 4)) == [["a/10", "a/20"], ["a/11", "a/21"]]


def test_in_one_pass_a_broken_track_is_mended_but_the_next_person_is_not_taken():
    first = track("a", 1, geo(0, 0), 0, 2)
    assert len(groups(first, track("a", 2, geo(0.5, 0), 2.5, 4))) == 1
    assert len(groups(first, track("a", 2, geo(5, 0), 2.5, 4))) == 2
    assert len(groups(first, track("a", 2, geo(5, 0), 2.5, 4), track("b", 1, geo(2.5, 0)))) == 2


@pytest.mark.parametrize(
    "other",
    [
        track("b", 1, geo(0, 0), still=False),
        track("b", 1, geo(0, 0), **{"class": "car"}),
        track("b", 1, geo(0, 0, basis="camera")),
        track("b", 1, None),
        track("b", 1, geo(12, 0)),
        track("b", 1, geo(25, 0, error_m=300)),
    ],
)
def test_what_moves_differs_lies_far_or_has_no_place_is_its_own_find(other):
    assert len(groups(track("a", 1, geo(0, 0)), other)) == 2


def test_a_find_does_not_creep_along_a_row_of_objects():
    assert max(map(len, groups(*(track(f"uav{n}", 1, geo(8 * n, 0)) for n in range(10))))) <= 3


def test_the_antimeridian_does_not_part_a_find():
    west, east = (geo(x, 0, home=(-16.8, 180)) for x in (-1, 1))
    assert west["lon"] > 0 > east["lon"]
    assert len(groups(track("a", 1, west), track("b", 1, east))) == 1


def test_confirmed_finds_rank_before_sightings_and_open_tracks_count():
    events = track("a", 1, None, event="sighting", score=0.9) + track("a", 2, None, score=0.5)[:1]
    finds = merge_finds([*events, *track("a", 3, None, score=0.7), {"event": "down", "camera": "a", "time": 9}])
    assert [(find.key, find.confirmed) for find in finds] == [("a/3", True), ("a/2", True), ("a/1", False)]


def test_a_key_survives_later_merging():
    (find,) = merge_finds(track("b", 4, geo(0, 0), event="sighting") + track("a", 1, geo(1, 0, 3), score=0.9))
    assert (find.key, find.confirmed) == ("b/4", True)


@given(st.lists(st.tuples(st.sampled_from("ab"), st.floats(0, 9), st.integers(0, 40), st.integers(1, 20)), max_size=25))
def test_every_track_is_in_one_find_and_never_with_one_alive_beside_it(rows):
    events = [e for n, (camera, x, t, span) in enumerate(rows) for e in track(camera, n, geo(x, 0), t, t + span)]
    finds = merge_finds(events)
    assert sorted(event["id"] for find in finds for event in find.events) == list(range(len(rows)))
    for find in finds:
        for a, b in ((a, b) for a in find.events for b in find.events if a["id"] < b["id"]):
            latest_start = max(a["time"] - a["duration"], b["time"] - b["duration"])
            assert a["camera"] != b["camera"] or latest_start >= min(a["time"], b["time"])


def survey(places, drones):
    rng, events = np.random.default_rng(0), []
    for drone in range(drones):
        seen = places + rng.normal(0, 2, 2) + rng.normal(0, 0.2, places.shape)
        for n, (east, north) in enumerate(seen.tolist()):
            place = {"lat": 1 + north / 110_580, "lon": 1 + east / 111_300, "error_m": 8.0, "basis": "ground"}
            events += track(f"uav{drone}", n, place, north / 10, north / 10 + 4)
    return events


def test_three_drones_over_a_scattered_crowd_find_each_person_once():
    lattice = np.mgrid[:20, :20].reshape(2, -1).T * 6.0
    finds = merge_finds(survey(lattice + np.random.default_rng(1).uniform(-2, 2, lattice.shape), 3))
    assert len(finds) == 400
    assert all(len({event["id"] for event in find.events}) == 1 for find in finds)


@pytest.mark.parametrize(("side_m", "drones"), [(5000, 1), (300, 2), (1, 1)])
def test_ten_thousand_tracks_merge_in_seconds_however_they_crowd(side_m, drones):
    events = survey(np.random.default_rng(2).uniform(0, side_m, (10_000 // drones, 2)), drones)
    merge_finds(events[:10])
    began = time.thread_time()
    finds = merge_finds(events)
    assert time.thread_time() - began < 5  # Comparing every pair would take minutes.
    assert len(finds) == pytest.approx(10_000 // drones, rel=0.03)


def test_a_vague_track_does_not_join_two_objects_that_are_surely_apart():
    events = track("a", 1, geo(0, 0, 6)) + track("b", 1, geo(15, 0, 6)) + track("c", 1, geo(14, 0, 30))
    assert sorted(find.members for find in merge_finds(events)) == [("a/1",), ("b/1", "c/1")]


def test_a_sighting_does_not_keep_confirmed_tracks_apart():
    events = track("a", 1, geo(0, 0)) + track("a", 2, geo(1, 0), began=2, event="sighting") + track("b", 1, geo(1, 0))
    assert [find.members for find in merge_finds(events) if find.confirmed] == [("a/1", "b/1")]


@pytest.mark.parametrize("after_s", [0.1, 2.1, 3.033333])
def test_photos_that_follow_a_video_are_joined_whatever_their_times(after_s):
    events = []
    for n in range(6):
        start, end = track("a", n, geo(0, 0), round(after_s + n, 6), round(after_s + n + 1, 6), origin=f"{n}.jpg")
        events += [start, end | {"duration": 1.0}]
    assert len(merge_finds(events)) == 1
