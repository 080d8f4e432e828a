"""Merges the tracks of all cameras into finds: one still object is one find, however often it was seen.

A wrong merge hides a person, while a missed one only shows them twice. So uncertain pairs stay apart.
"""

import math
from bisect import bisect, insort
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from foveate.boxes import Array
from foveate.geo.offsets import pair_costs
from foveate.pose import metres_per_degree, offset_m

Fields = Mapping[str, Any]

OBJECT_EVENTS = ("start", "end", "sighting")
FARTHEST_M = 20.0
"""Tracks further apart are never one find, however uncertain their places."""
SAME_PASS_M, DRIFT_M_PER_S = 2.0, 0.5
"""Tracks of one pass share their GPS error, so they must be this close, plus this drift for each second between."""
PASS_GAP_S = 10.0
NEIGHBOURS = 12


@dataclass(frozen=True, slots=True)
class Find:
    key: str
    """The key of the member that was reported first."""
    members: tuple[str, ...]
    """The key of each track, "camera/id", in the order of their first events."""
    events: tuple[Fields, ...]
    """The latest event of each member, with the fields of earlier ones, the earliest as "first", and its "order"."""
    best: Fields
    """The event to show: the confirmed one with the highest score, or else the best sighting."""
    geo: Fields | None
    """The most certain of the members' places."""

    @property
    def confirmed(self) -> bool:
        """Whether the detector confirmed it. Reviewers' verdicts are not part of a `Find`."""
        return bool(self.best["event"] != "sighting")

    @property
    def score(self) -> float:
        return float(self.best["score"])

    @property
    def cameras(self) -> list[str]:
        return list(dict.fromkeys(event["camera"] for event in self.events))

    def shown_by(self, keys: Collection[str]) -> "Find":
        """The same find, with its picture and place taken from these members only."""
        events = [event for key, event in zip(self.members, self.events, strict=True) if key in keys]
        return Find(self.key, self.members, self.events, max(events, key=rank), _surest_place(events))


def member_key(event: Fields) -> str:
    """Where a page shows several runs, a `prefix` keeps their tracks apart."""
    return f"{event.get('prefix', '')}{event['camera']}/{event['id']}"


def merge_finds(
    events: Iterable[Fields],
    look_different: Callable[[Fields, Fields], bool] = lambda a, b: False,
) -> list[Find]:
    """The finds among the lines of events.jsonl: the confirmed ones by score, then the sightings.

    `look_different` compares the pictures of two tracks' events.
    """
    latest: dict[str, Fields] = {}
    began_s: dict[str, float] = {}
    for event in events:
        if event["event"] in OBJECT_EVENTS:
            key = member_key(event)
            latest[key] = {**latest[key], **event} if key in latest else {**event, "first": event, "order": len(latest)}
            began_s[key] = min(began_s.get(key, math.inf), _began_s(event))

    tracks = sorted(_track(key, event, began_s[key]) for key, event in latest.items() if _stays_put(event))
    leaders = _leaders(tracks, lambda a, b: look_different(latest[a], latest[b]))
    groups: dict[str, list[str]] = {}
    for key in latest:
        groups.setdefault(leaders.get(key, key), []).append(key)
    finds = [find_of(keys, [latest[key] for key in keys]) for keys in groups.values()]
    return sorted(finds, key=lambda find: rank(find.best), reverse=True)


def _began_s(event: Fields) -> float:
    """Durations are rounded to a millisecond, which must not make a track begin before the last photo's ended."""
    return float(event["time"] - max(event.get("duration", 0) - 0.001, 0))


def rank(event: Fields) -> tuple[bool, float]:
    """Higher for a better track: a confirmed one beats a sighting, and then the score decides."""
    return event["event"] != "sighting", event["score"]


def find_of(keys: list[str], events: list[Fields]) -> Find:
    return Find(keys[0], tuple(keys), tuple(events), max(events, key=rank), _surest_place(events))


def _surest_place(events: list[Fields]) -> Fields | None:
    return min((event["geo"] for event in events if event.get("geo")), key=lambda geo: geo["error_m"], default=None)


def _stays_put(event: Fields) -> bool:
    """A photo can't tell whether an object moves, so only a `still` that is false rules it out."""
    return bool(event.get("geo")) and event["geo"].get("basis") != "camera" and event.get("still") is not False


class _Track(NamedTuple):
    camera: str
    began_s: float
    ended_s: float
    key: str
    origin: str
    frame: int
    kind: str
    weak: bool
    lat: float
    lon: float
    error_m: float


def _track(key: str, event: Fields, began_s: float) -> _Track:
    ended_s, geo = math.inf if event["event"] == "start" else event["time"], event["geo"]
    seen = event.get("origin") or "", event["frame"], event["class"], event["event"] == "sighting"
    return _Track(event["camera"], began_s, ended_s, key, *seen, geo["lat"], geo["lon"], geo["error_m"])


def _leaders(tracks: list[_Track], look_different: Callable[[str, str], bool]) -> dict[str, str]:
    """Maps each track's key to one key that identifies its find. The likeliest pairs are merged first."""
    if len(tracks) < 2:
        return {}
    lat, lon, error_m = np.array([track[-3:] for track in tracks]).T
    # Use 3D coordinates, so that distances across the antimeridian are right.
    radius_m, north, east = np.degrees(metres_per_degree(0)[0]), np.radians(lat), np.radians(lon)
    xyz = radius_m * np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
    places = xyz.tolist()
    groups = [_Group([index], index) for index in range(len(tracks))]

    def apart(earlier: int, later: int) -> bool:
        """Whether one camera's own view of two tracks shows them to be two objects."""
        a, b = tracks[earlier], tracks[later]
        if a.camera != b.camera:
            return False
        if b.began_s < a.ended_s or a.frame == b.frame:
            return True
        slack_m = SAME_PASS_M + DRIFT_M_PER_S * (b.began_s - a.ended_s)
        return a.origin == b.origin and math.dist(places[earlier], places[later]) > slack_m

    refused = set()
    for first, second in _pairs(tracks, xyz, lat, lon, error_m):
        large, small = groups[first], groups[second]
        if large is small or (pair := (large.anchor, small.anchor)) in refused:
            continue
        if len(large.members) < len(small.members):
            large, small = small, large
        # Comparing anchors keeps a find from creeping along a row of objects, and a vague track from joining two.
        gate_m = _gate_m(error_m[large.anchor], error_m[small.anchor])
        if math.dist(places[large.anchor], places[small.anchor]) > gate_m:
            continue
        if any(apart(*neighbours) for index in small.members for neighbours in large.beside(index)) or look_different(
            tracks[large.anchor].key, tracks[small.anchor].key
        ):
            refused.add(pair)
            continue
        for index in small.members:
            insort(large.members, index)
            groups[index] = large
        large.anchor = min(large.anchor, small.anchor, key=lambda index: tracks[index].error_m)
    return {track.key: tracks[group.anchor].key for track, group in zip(tracks, groups, strict=True)}


@dataclass(slots=True)
class _Group:
    members: list[int]
    """In order, and so by camera and time."""
    anchor: int
    """The member whose place is most certain."""

    def beside(self, index: int) -> list[tuple[int, int]]:
        """The pairs that a track forms with the member just before it, and with the one just after."""
        at = bisect(self.members, index)
        return [(min(index, other), max(index, other)) for other in self.members[max(at - 1, 0) : at + 1]]


def _gate_m(error_m: Any, other_m: Any) -> Any:
    """How far apart two places of one object may be."""
    return np.minimum(np.maximum(np.hypot(error_m, other_m), SAME_PASS_M), FARTHEST_M)


def _pairs(tracks: list[_Track], xyz: Array, lat: Array, lon: Array, error_m: Array) -> list[tuple[int, int]]:
    """The pairs of tracks that may be one object, the likeliest first.

    Unconfirmed tracks come last: one that had joined a find could keep a confirmed track out of it.
    """
    from scipy.spatial import KDTree

    count = len(tracks)
    kinds = np.unique([track.kind for track in tracks], return_inverse=True)[1]
    points = np.column_stack([xyz, kinds * 2 * FARTHEST_M])
    near = KDTree(points).query(points, NEIGHBOURS + 1, distance_upper_bound=FARTHEST_M)[1]
    own = np.arange(count)[:, None]
    codes = (np.minimum(own, near) * count + np.maximum(own, near))[(near < count) & (near != own)]
    first, second = np.divmod(np.unique(codes), count)
    passes, (began_s, ended_s) = _passes(tracks), np.array([track[1:3] for track in tracks]).T
    # In a crowd most neighbours are alive at once. Dropping them here spares the loop that joins pairs.
    possible = (passes[first] != passes[second]) | (began_s[second] >= ended_s[first])
    first, second = first[possible], second[possible]

    offsets = np.column_stack(offset_m(lat[first], lon[first], lat[second], lon[second]))
    shares = np.linalg.norm(offsets, axis=1) / _gate_m(error_m[first], error_m[second])
    costs = pair_costs(passes[first] * count + passes[second], offsets, shares)
    weak = np.array([track.weak for track in tracks])
    order = np.lexsort((costs, weak[first] | weak[second]))
    order = order[shares[order] <= 1]
    return list(zip(first[order].tolist(), second[order].tolist(), strict=True))


def _passes(tracks: list[_Track]) -> Array:
    """A number for each run of tracks that one camera saw in one file with no long pause."""
    numbers, number, source, until_s = [], 0, None, 0.0
    for track in tracks:
        if (track.camera, track.origin) != source or track.began_s > until_s + PASS_GAP_S:
            number, source, until_s = number + 1, (track.camera, track.origin), track.ended_s
        until_s = max(until_s, track.ended_s)
        numbers.append(number)
    return np.array(numbers, np.int64)
