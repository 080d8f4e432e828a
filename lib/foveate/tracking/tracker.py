"""One camera's tracks, from their first detection to their end.

A track is *tentative* until its confidence reaches `min_score`, and then *confirmed*. It is *shown* while its box is
likely to be right, and otherwise *lost*. A lost track waits for some seconds to be found again, and then ends.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from foveate.boxes import Array, Boxes, areas, centres, clipped, shifted
from foveate.frame import Frame
from foveate.saliency.cues import Cues
from foveate.tracking import flow
from foveate.tracking.association import assign, glimpses, likelihood_ratios
from foveate.tracking.colours import BINS, blended, colours_of, in_other_light, light_of
from foveate.tracking.confirmation import (
    confidence,
    neighbours,
    overlaps,
    photo_confidence,
    released,
    returning,
    support,
)
from foveate.tracking.correction import corrected, new_tracks
from foveate.tracking.cuts import CutDetector
from foveate.tracking.memory import Memory, packed, unpacked
from foveate.tracking.pairs import most_shared
from foveate.tracking.prediction import LONGEST_STEP_S, predict, remember
from foveate.tracking.tracks import IN_VIEW, TRACK, has_moved, lengths, rests_hidden, went_behind
from foveate.tuning import Tuning

MOST_TRACKS = 2000
TENTATIVE_S = 0.3
"""How long a tentative track waits once it is lost."""
FAINT_S, KEPT_SCORE = 300.0, 0.2
"""A tentative track ends after this many seconds times its squared score without a detection: 3 s at 0.1.
From this score, it stays for as long as its picture is the same, so that it is not reported again and again."""
GROUND_DRIFT_S = 0.02
"""The ground's movement is not exact, so each length of it takes this much off the wait of a track out of view."""
EVEN_SCORE = 0.5
"""A detection's score speaks for a pair above this, and against it below."""
UNCHANGED_MISS = 0.3
"""What a miss counts for if the object was found in that very picture before."""
LEAST_BIRTH = 0.4
"""The share of `birth_score` that starts a track however small its object was shown."""
WEIGHTS_KEPT, HELD = 0.5, 0.3
"""A new template keeps this share of the old one's weights, if flow had held the object with this probability."""
FALLING, TENTATIVE_BAR = 4, 0.25
"""`least_shown` rises as this power of a confirmed track's fall below `min_score`. A tentative one needs this share."""
BRIEF_GAP_S = 2.0
"""Objects are followed through a break of up to this long. After a longer one, they must be known by their looks."""
RESTART_S, LINGERING_SPEED = 15.0, 0.5
"""After a break that is longer than this, only objects that went at under so many lengths a second are waited for."""


class Conditions(Protocol):
    """What the tracker needs to know of the view."""

    visible: Array
    """A boolean map over the frame, of where it could show an object."""
    masked: Array
    """The same, of where no object is wanted."""
    min_size: float
    unusable: str | None
    vehicles: tuple[int, ...]
    """The labels of vehicles, if a pose tells their size."""


@dataclass(slots=True)
class Snapshot:
    """The frame that looks were cut from and the tracks as they were then, kept until the answer comes."""

    frame: Frame
    ids: Array
    xyxy: Array
    hits: Array
    shift: Array | None = None
    """The ground's movement since."""


class Tracker:
    _view: Conditions
    _light: Array
    """Of the frame whose detections are being applied."""

    def __init__(self, min_score: float, tuning: Tuning, first_id: int = 1) -> None:
        self.checks = False
        """Whether a new track that does not move waits with its confirmation for a close look."""
        self.tracks = np.zeros(0, TRACK)
        self.wrap = 0
        self.withdrawn: list[int] = []
        """The ids of tentative tracks that the last answer showed to be a lost track's object, or none at all."""
        self._patches = np.zeros((0, *flow.PATCHES), np.float32)
        self._colours = np.zeros((0, BINS), np.float32)
        self._min_score, self._tuning, self._next_id = min_score, tuning, first_id
        self._size, self._time_s, self._photo = (0, 0), 0.0, False
        self._cuts, self._cleared_s = CutDetector(), 0.0

    def memory(self, class_names: Sequence[str]) -> Memory:
        """All that `restore` needs, as plain data."""
        own = {"next_id": self._next_id, "time_s": self._time_s, "size": list(self._size)}
        return own | packed(self.tracks, self._patches, self._colours, class_names)

    def restore(self, memory: Memory, class_names: Sequence[str], wanted: Array, time_s: float, away_s: float) -> None:
        """Go on with the remembered tracks whose labels are `wanted`.

        The next frame is at `time_s`, perhaps on another clock, and nobody has watched for `away_s`. After more than a
        moment, only the objects that were standing about are waited for.
        """
        self._next_id, self._size = max(self._next_id, memory["next_id"]), tuple(memory["size"])
        self.tracks, self._patches, self._colours = unpacked(memory, class_names)
        self._keep(np.isin(self.tracks["label"], np.flatnonzero(wanted)))
        if away_s > BRIEF_GAP_S:
            speed = np.minimum(*(np.hypot(*self.tracks[name].T) for name in ("course", "velocity")))
            stayed = (speed < LINGERING_SPEED * lengths(self.tracks["xyxy"])) | (away_s < RESTART_S)
            self._keep(self.tracks["confirmed"] & stayed & (self.tracks["in_view"] > IN_VIEW))
            for name in "velocity", "course", "growth", "lost_s":
                self.tracks[name] = 0
            self.tracks["blinded"], self.tracks["drift"], away_s = True, 1, LONGEST_STEP_S
        self._time_s = time_s - away_s
        for name in "born_s", "seen_s":
            self.tracks[name] += self._time_s - memory["time_s"]

    def snapshot(self, frame: Frame) -> Snapshot:
        return Snapshot(frame, self.tracks["id"].copy(), self.tracks["xyxy"].copy(), self.tracks["hits"].copy())

    def advance(self, frame: Frame, cues: Cues, view: Conditions) -> None:
        """Move every track to this frame."""
        gap_s, last_size = frame.time_s - self._time_s, self._size
        photo = frame.photo or self._photo
        self._size, self._time_s, self._photo, self._view = frame.size, frame.time_s, frame.photo, view
        cut = self._cuts.is_cut(frame, cues.new_view, blind=view.unusable in ("dark", "glare"))
        if cut or photo or frame.after_gap:
            self._cleared_s = frame.time_s
            self._keep(np.zeros(len(self.tracks), bool))
        if not len(tracks := self.tracks):
            return
        if frame.size != last_size:
            self._move_with_ground(np.eye(2, 3) * np.divide(frame.size, last_size)[:, None])
        if cues.shift is not None:
            before = centres(tracks["xyxy"])
            self._move_with_ground(cues.shift)
            moved = np.hypot(*(centres(tracks["xyxy"]) - before).T) / lengths(tracks["xyxy"])
            tracks["lost_s"] += GROUND_DRIFT_S * moved * (tracks["in_view"] < IN_VIEW)
        if cues.light:
            self._patches[:, flow.TEMPLATE :] = self._patches[:, flow.TEMPLATE :] * cues.light[0] + cues.light[1]
        if gap_s > 0:
            tracks["waited_s"] += gap_s * tracks["waiting"]
            tracks["blinded"] |= gap_s > BRIEF_GAP_S
            dark = ~self._at_tracks(view.visible)
            predict(tracks, self._patches, frame, gap_s, dark, cues, self.wrap, self._tuning)
        self._settle()

    def correct(self, snapshot: Snapshot, found: Boxes, chance: Array, found_chance: Array) -> Array:
        """Apply the detections of an earlier frame, and return the id that each one went to (0 for none).

        `chance` is, for each of the snapshot's tracks, the probability that the looks would have found it if nothing
        hid it. `found_chance` is the same for each detection: one that was shown too small says less.
        """
        self.withdrawn = []
        tuning, frame, now = self._tuning, snapshot.frame, self.tracks
        self._light = light_of(frame)
        now["relit"] = in_other_light(now["light"], self._light)
        then, chance = self._as_they_were(snapshot, chance)
        colours, glimpse = colours_of(frame, found.xyxy), glimpses(then, found, self.wrap)
        rows, columns, evidence = likelihood_ratios(then, self._colours, found, colours, self._size, self.wrap, tuning)
        # Sure detections and confirmed tracks are served first, and a weak detection needs more evidence.
        merit = evidence + tuning.score_weight * np.log(found.score[columns] / EVEN_SCORE)
        merit[glimpse[columns] & rests_hidden(then)[rows]] = 0  # It would shrink the box to that part.
        rows, columns = assign(rows, columns, merit + (merit > 0) * tuning.known_bonus * then["confirmed"][rows])
        ids = np.zeros(len(found), np.int64)
        ids[columns], chance[rows] = now["id"][rows], 0

        if len(rows):
            self._hit(snapshot, rows, then[rows], found[columns], found_chance[columns], colours[columns])
        chance *= (1 - now["hidden"]) * np.where(now["unchanged"], UNCHANGED_MISS, 1)
        now["presence"] *= 1 - tuning.miss_weight * chance
        now["drift"] *= 1 - chance
        now["mean_score"] *= 1 - tuning.miss_doubt * chance
        now["looks"] += chance

        enough = found.score >= tuning.birth_score * np.maximum(found_chance, LEAST_BIRTH)
        if frame.time_s < self._cleared_s:  # A late answer must not start again what a cut has ended.
            enough &= most_shared(found.xyxy, snapshot.xyxy, self.wrap) < 0.5 * areas(found.xyxy)
        if len(new := np.flatnonzero((ids == 0) & enough & ~glimpse)[: MOST_TRACKS - len(now)]):
            ids[new] = self._start(snapshot, found[new], found_chance[new], colours[new])
        self._confirm(frame.time_s, ids)
        self._settle()
        return ids

    def check(self, ids: Array, mistaken_ids: Array) -> None:
        """Take the tracks that the last answer showed closely, and those of them that are not what they seemed."""
        tracks = self.tracks
        tracks["unchecked"] &= ~np.isin(tracks["id"], ids)
        mistaken = np.isin(tracks["id"], mistaken_ids) & ~tracks["confirmed"] & ~has_moved(tracks)
        tracks["mistaken"] |= mistaken
        self.withdrawn += tracks["id"][mistaken].tolist()
        self._settle()

    def _hit(self, snapshot: Snapshot, rows: Array, then: Array, found: Boxes, chance: Array, colours: Array) -> None:
        """Correct these rows as they were in the snapshot's frame, and carry the correction to the present."""
        frame, tuning = snapshot.frame, self._tuning
        since = self.tracks["xyxy"][rows] - then["xyxy"]
        weights_kept = WEIGHTS_KEPT * (then["presence"] * then["followed"] > HELD)
        hit = corrected(then, found, chance, frame.time_s, self._size, self.wrap, tuning)
        share = np.maximum(np.maximum(1 - tuning.memory, 1 / hit["hits"]) * (1 - hit["hidden"]) ** 2, hit["relit"])
        hit["light"] += share[:, None] * (self._light - hit["light"])
        self._colours[rows] = blended(self._colours[rows], colours, share)
        remember(frame, self.wrap, hit["xyxy"].copy(), self._patches, rows, weights_kept)
        hit["xyxy"] += since
        hit["seen_xyxy"], hit["unseen_s"] = shifted(hit["seen_xyxy"], snapshot.shift), self._time_s - frame.time_s
        self.tracks[rows] = hit

    def _as_they_were(self, snapshot: Snapshot, chance: Array) -> tuple[Array, Array]:
        """A copy of the tracks with their boxes in the snapshot's frame, and `chance` for each of them."""
        then, own_chance = self.tracks.copy(), np.zeros(len(self.tracks))
        _, rows, earlier = np.intersect1d(then["id"], snapshot.ids, assume_unique=True, return_indices=True)
        own_chance[rows] = chance[earlier]
        if (late_s := self._time_s - snapshot.frame.time_s) > 0:
            # Tracks that were born or corrected since then take part too, where they would have been.
            back = None if snapshot.shift is None else cv2.invertAffineTransform(snapshot.shift)
            then["xyxy"] = shifted(then["xyxy"], back) - np.tile(then["velocity"], 2) * late_s
            then["seen_xyxy"], then["unseen_s"] = shifted(then["seen_xyxy"], back), (then["unseen_s"] - late_s).clip(0)
            same = then["hits"][rows] == snapshot.hits[earlier]
            then["xyxy"][rows[same]] = snapshot.xyxy[earlier[same]]
        return then, own_chance

    def _start(self, snapshot: Snapshot, found: Boxes, chance: Array, colours: Array) -> Array:
        new = new_tracks(found, chance, snapshot.frame.time_s, self._size, self.wrap, self._tuning)
        new["id"], self._next_id = self._next_id + np.arange(len(new)), self._next_id + len(new)
        new["unchecked"], new["light"] = self.checks and not self._photo, self._light
        patches, rows = np.zeros((len(new), *flow.PATCHES), np.float32), np.arange(len(new))
        remember(snapshot.frame, self.wrap, new["xyxy"].copy(), patches, rows, np.zeros(len(new)))
        new["xyxy"] = new["seen_xyxy"] = shifted(found.xyxy, snapshot.shift)
        self.tracks = np.concatenate([self.tracks, new])
        self._patches, self._colours = np.concatenate([self._patches, patches]), np.vstack([self._colours, colours])
        return new["id"]

    def _confirm(self, seen_s: float, ids: Array) -> None:
        """Confirm the tentative tracks that were just seen and have earned it. `ids` follow any that rejoin."""
        tracks = self.tracks
        seen = np.flatnonzero(tracks["seen_s"] == seen_s)
        rows = seen[~tracks["confirmed"][seen]]
        if self._photo:
            vehicles = np.isin(tracks["label"], self._view.vehicles)
            tracks["confidence"] = photo_confidence(tracks, vehicles, self.wrap, self._tuning)
        else:
            tracks["overlap"][rows] = overlaps(tracks, rows, self.wrap)
            tracks["neighbours"][seen] = neighbours(tracks, seen, self.wrap)
            tracks["confidence"] = confidence(tracks, self._view.min_size, self._tuning)
        tracks["waiting"][rows] = tracks["returning"][rows] = False
        rows = rows[tracks["confidence"][rows] >= self._min_score]
        if len(rows) and not self._photo:
            lost, back, waiting = returning(tracks, self._colours, rows, self._size, self.wrap, self._tuning)
            tracks["returning"][waiting], tracks["confirmed"][back] = True, True
            self.withdrawn = tracks["id"][back].tolist()
            for young_id, old_id in zip(self.withdrawn, tracks["id"][lost].tolist(), strict=True):
                ids[ids == young_id] = old_id
            tracks["id"][back] = tracks["id"][lost]
            tracks["travel"][back] += tracks["travel"][lost]
            tracks["lost_s"][lost], tracks["presence"][lost] = np.inf, 0
        tracks["waiting"][rows] = True

    def _move_with_ground(self, shift: Array) -> None:
        for name in "xyxy", "seen_xyxy":
            self.tracks[name] = shifted(self.tracks[name], shift)
        for name in "velocity", "course":
            self.tracks[name] = self.tracks[name] @ shift[:, :2].T

    def _at_tracks(self, values: Array) -> Array:
        """The value of a map over the frame at the centre of each track."""
        rows, columns = values.shape
        x, y = (centres(self.tracks["xyxy"]) / self._size * (columns, rows)).astype(int).T
        return values[y.clip(0, rows - 1), x % columns if self.wrap else x.clip(0, columns - 1)]

    def _settle(self) -> None:
        """Score the tracks, say which are shown, and end those that have been lost for too long."""
        tracks, tuning = self.tracks, self._tuning
        if self.wrap:
            turns = tracks["xyxy"][:, :1].round(1) // self.wrap * self.wrap  # rounded as the records are
            tracks["xyxy"][:, ::2] -= turns
            tracks["seen_xyxy"][:, ::2] -= turns
        xyxy = np.array(tracks["xyxy"])
        in_view = tracks["in_view"] = areas(clipped(xyxy, self._size, self.wrap)) / areas(xyxy)
        right = tracks["presence"] / (1 + tracks["variance"] / tuning.tolerance**2)
        alone = tracks["confidence"] / support(tracks, tuning)  # Neighbours make a track likelier, but not its box.
        tracks["score"] = np.cbrt(tracks["mean_score"] ** 2 * alone) * np.sqrt(right * in_view)
        # Users act on confirmed boxes, so those are held to a higher bar, the more so if their scores have fallen.
        fallen = np.maximum(self._min_score / (tracks["confidence"] + 1e-3), 1) ** FALLING
        least = tuning.least_shown * np.where(tracks["confirmed"], fallen, TENTATIVE_BAR)
        masked = self._at_tracks(self._view.masked)
        tracks["shown"] = (right > least) & (in_view > IN_VIEW) & ~masked
        tracks["lost_s"][tracks["shown"]] = 0
        if tracks["waiting"].any():
            tracks["mistaken"] &= ~has_moved(tracks)
            tracks["confirmed"] |= released(tracks, self._time_s, tuning)
            tracks["waiting"] &= ~tracks["confirmed"]
        tracks["shown"] &= ~tracks["mistaken"]
        unseen_s = np.where(tracks["mean_score"] < KEPT_SCORE, self._time_s - tracks["seen_s"], tracks["unseen_s"])
        faint = ~tracks["confirmed"] & (unseen_s > FAINT_S * tracks["mean_score"] ** 2)
        if (overdue := tracks["lost_s"] >= np.where(tracks["confirmed"], tuning.lost_s, TENTATIVE_S)).any():
            overdue &= (tracks["lost_s"] >= tuning.behind_s) | masked | ~went_behind(tracks, self._size, self.wrap)
        self._keep(~faint & ~overdue)

    def _keep(self, rows: Array) -> None:
        if not rows.all():
            self.tracks, self._patches, self._colours = self.tracks[rows], self._patches[rows], self._colours[rows]
