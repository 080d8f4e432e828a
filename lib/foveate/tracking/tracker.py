"""One camera's tracks: carried by flow between looks, and corrected by the detector's answers."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from foveate.boxes import Array, Boxes, areas, around, centres, iou, shared_areas, shifted, sides
from foveate.frame import Frame
from foveate.saliency.cues import Cues
from foveate.tracking import flow
from foveate.tuning import Tuning

MOST_TRACKS = 2000
FAINTEST_SCORE = 0.02
SURE_SCORE = 0.6
"""One sighting at this score confirms an object. A weaker one needs a second."""

TRACK = np.dtype(
    [
        ("id", np.int64),
        ("label", np.int64),
        ("xyxy", np.float64, 4),
        ("velocity", np.float64, 2),  # over the ground, in pixels a second
        ("travel", np.float64, 2),  # over the ground since it was first seen, in its own lengths
        ("belief", np.float64),  # the detector's recent scores, lowered by each look that found nothing
        ("doubt", np.float64),  # the odds that flow has lost it since the last look
        ("mismatch", np.float64, 2),
        ("crowd", np.float64),
        ("zoom", np.float64),  # the size at which to show it, in units of the least that the model detects
        ("seen_s", np.float64),
        ("steps", np.int64),
        ("hits", np.int64),
        ("misses", np.int64),  # in a row
        ("confirmed", np.bool_),
    ],
    align=True,
)


@dataclass(slots=True)
class Moment:
    """The frame that looks were cut from and the tracks as they were then, kept until the answer comes."""

    frame: Frame
    ids: Array
    xyxy: Array
    shift: Array | None = None
    """The ground's movement since."""


class Tracker:
    def __init__(self, min_score: float, tuning: Tuning, first_id: int = 1) -> None:
        self.tracks = np.zeros(0, TRACK)
        self.sizes_px: deque[float] = deque(maxlen=64)
        """The longer sides of recent confirmed objects: what the zoom is learnt from."""
        self.wrap = 0
        self.zoom = tuning.z_first
        """What has suited this camera's objects."""
        self._usual_px: dict[int, float] = {}
        self._appearance = np.zeros((0, *flow.APPEARANCE), np.float32)
        self._min_score, self._tuning, self._next_id = min_score, tuning, first_id
        self._size, self._time_s = (0, 0), 0.0

    def scores(self) -> Array:
        """How likely each box is to be right: the detector's word, less what speaks against the box since."""
        k, tracks = self._tuning, self.tracks
        xyxy, belief = tracks["xyxy"], tracks["belief"]
        length = sides(xyxy).max(1)
        overlap = iou(xyxy, xyxy, self.wrap) * (tracks["label"] == tracks["label"][:, None])
        repeated = (overlap * (belief > belief[:, None])).max(1, initial=0)
        usual = np.array([self._usual_px.get(label, 0.0) for label in tracks["label"].tolist()])
        small = np.minimum(length / (k.small * usual + 1e-9), 1)
        speed = np.minimum(np.hypot(*tracks["velocity"].T) / length, 0.5)
        return (
            belief
            * (1 + tracks["doubt"]) ** -k.fade
            * np.exp(-k.s_crowd * tracks["crowd"] - k.s_over * repeated)
            * self._inside()
            * small
            * (1 - k.s_speed * (0.5 - speed))
        )

    def _inside(self) -> Array:
        xyxy = self.tracks["xyxy"]
        frame = np.array([[0, 0, self._size[0] + 2 * self.wrap, self._size[1]]])
        return shared_areas(xyxy, frame)[:, 0] / areas(xyxy)

    def moment(self, frame: Frame) -> Moment:
        return Moment(frame, self.tracks["id"].copy(), self.tracks["xyxy"].copy())

    def keep(self, rows: Array) -> None:
        if not rows.all():
            self.tracks, self._appearance = self.tracks[rows], self._appearance[rows]

    def advance(self, frame: Frame, cues: Cues) -> None:
        """Move every track to this frame."""
        k, elapsed_s, last_size = self._tuning, min(frame.time_s - self._time_s, 1.0), self._size
        self._size, self._time_s = frame.size, frame.time_s
        if frame.still:
            self.keep(np.zeros(len(self.tracks), bool))
        tracks = self.tracks
        if not len(tracks):
            return
        if cues.new_view:
            tracks["xyxy"] *= np.tile(np.divide(frame.size, last_size), 2)
            tracks["doubt"] += 1
        if cues.light:
            self._appearance[:, flow.TEMPLATE :] = self._appearance[:, flow.TEMPLATE :] * cues.light[0] + cues.light[1]
        xyxy = np.array(shifted(tracks["xyxy"], cues.shift))
        start, length = xyxy[:, :2].copy(), sides(xyxy).max(1)
        mismatch = np.zeros((len(tracks), 2))
        if k.flow and elapsed_s > 0:
            # The search widens with the gap between frames, and while a track's speed is unknown.
            reach = np.where(tracks["steps"] < 2, 2, 1) * min(max(round(40 * elapsed_s), 3), 12)
            pace = 1 - 0.5 ** (elapsed_s / 0.1)
            constants = np.array([min(2 * k.lr * pace, 1), k.pen, k.cap, min(2 * k.wl * pace, 1)])
            expected = tracks["velocity"] * elapsed_s
            mismatch = flow.follow(*self._picture(frame), xyxy, expected, reach, self._appearance, constants)
            tracks["steps"] += 1
            gain = np.maximum(2 * k.va * pace, 1 / tracks["steps"])[:, None]
            tracks["velocity"] += gain * (xyxy[:, :2] - start - expected) / elapsed_s
        move = (xyxy[:, :2] - start) / length[:, None]
        tracks["travel"] += move
        moved = np.hypot(move[:, 0], move[:, 1])
        overlap = iou(xyxy, xyxy, self.wrap) * (tracks["belief"] > 0.3)
        np.fill_diagonal(overlap, 0)
        tracks["doubt"] += moved * (k.d_move + k.d_crowd * overlap.max(1)) + elapsed_s * (
            k.d_time
            + k.d_err * np.maximum(mismatch[:, 0] - k.err0, 0)
            + k.d_far * np.maximum(mismatch[:, 1] - k.far0, 0)
        )
        tracks["xyxy"], tracks["mismatch"], tracks["crowd"] = xyxy, mismatch, overlap.max(1)
        self._tidy()

    def correct(self, moment: Moment, found: Boxes, examined: Array) -> Array:
        """Apply the detections of an earlier moment, and return the id that each one went to (0 for none).

        `examined` says which of the moment's tracks were looked at well enough that not finding them counts.
        """
        k, tracks = self._tuning, self.tracks
        # Tracks born since that moment may be the same objects, so they take part as they are now.
        then, looked_at = tracks["xyxy"].copy(), np.zeros(len(tracks), bool)
        _, rows, earlier = np.intersect1d(tracks["id"], moment.ids, assume_unique=True, return_indices=True)
        then[rows], looked_at[rows] = moment.xyxy[earlier], examined[earlier]

        rows, matches = self._match(then, found)
        ids = np.zeros(len(found), np.int64)
        ids[matches] = tracks["id"][rows]
        self._hit(moment, rows, then[rows], found[matches])

        looked_at[rows] = False
        missed = np.flatnonzero(looked_at)
        covered = shared_areas(then[missed], found.xyxy[found.score > 0.3], self.wrap).max(1, initial=0)
        hidden = covered > 0.3 * areas(then[missed])
        tracks["belief"][missed] *= np.where(hidden, k.miss_hidden, k.miss)
        tracks["doubt"][missed] *= 0.7
        tracks["misses"][missed] += 1

        new = np.flatnonzero((ids == 0) & (found.score >= k.birth))[: MOST_TRACKS - len(tracks)]
        ids[new] = self._start(moment, found[new])
        tracks = self.tracks
        sure = np.where(
            tracks["hits"] > 1,
            tracks["belief"],
            tracks["belief"] / k.b_first * (tracks["belief"] / k.b_first >= SURE_SCORE),
        )
        tracks["confirmed"] |= sure >= self._min_score
        self.sizes_px.extend(sides(tracks["xyxy"][tracks["confirmed"] & np.isin(tracks["id"], ids)]).max(1).tolist())
        for label, length in zip(
            found.label[found.score > 0.5].tolist(), sides(found.xyxy[found.score > 0.5]).max(1).tolist()
        ):
            usual = self._usual_px.get(label, length)
            self._usual_px[label] = usual * (length / usual) ** 0.05
        self._tidy()
        return ids

    def _match(self, then: Array, found: Boxes) -> tuple[Array, Array]:
        """Pairs of a track and a detection, best first. A doubted track is sought further from its box."""
        tracks = self.tracks
        overlap = iou(then, found.xyxy, self.wrap)
        offset = self._offsets(then[:, None], found.xyxy[None])
        length = sides(then).max(1)[:, None]
        ratio = abs(np.log(sides(found.xyxy).max(1) / length))
        gate = self._tuning.gate * (1 + np.minimum(tracks["doubt"], 2) + (tracks["steps"] < 2))[:, None]
        nearness = 1 - np.hypot(offset[..., 0], offset[..., 1]) / (length * gate) - ratio
        alike = (tracks["label"][:, None] == found.label) | (overlap > 0.6)
        allowed = alike & ((overlap > 0.3) | ((nearness > 0) & (found.score > 0.25)))
        merit = overlap + 0.3 * nearness + 0.3 * found.score + 0.3 * tracks["belief"][:, None]
        rows, columns = np.nonzero(allowed)
        order = np.argsort(-merit[rows, columns], kind="stable")
        pairs: dict[int, int] = {}
        taken: set[int] = set()
        for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
            if row not in pairs and column not in taken:
                pairs[row] = column
                taken.add(column)
        return np.array(list(pairs), int), np.array(list(pairs.values()), int)

    def _offsets(self, from_xyxy: Array, to_xyxy: Array) -> Array:
        offset = centres(to_xyxy) - centres(from_xyxy)
        if self.wrap:
            offset[..., 0] = (offset[..., 0] + self.wrap / 2) % self.wrap - self.wrap / 2
        return offset

    def _hit(self, moment: Moment, rows: Array, then: Array, found: Boxes) -> None:
        k, tracks = self._tuning, self.tracks[rows]
        # A box is a weighted mean of what flow and the detector say, each by how far it can be trusted.
        trust = found.score / (found.score + tracks["belief"] / (1 + 3 * tracks["doubt"]))
        offset = self._offsets(then, found.xyxy)
        far = iou(then, found.xyxy, self.wrap).diagonal() < 0.4
        place_gain = np.where(far, np.minimum(1.5 * trust, 1), np.minimum(2 * k.g_pos * trust, 1))[:, None]
        size_gain = np.minimum(2 * np.maximum(k.g_size, 1 / (tracks["hits"] + 1)) * trust, 1)[:, None]
        corrected = around(
            centres(then) + place_gain * offset, sides(then) + size_gain * (sides(found.xyxy) - sides(then))
        )
        tracks["xyxy"] += corrected - then
        tracks["label"] = np.where(found.score > tracks["belief"], found.label, tracks["label"])
        rate = np.where(found.score > tracks["belief"], k.b_rate, k.b_fall)
        tracks["belief"] += rate * (found.score - tracks["belief"])
        tracks["zoom"] = np.clip(tracks["zoom"] * np.exp(k.z_gain * (k.z_score - found.score)), k.target, k.z_most)
        for zoom in tracks["zoom"][tracks["confirmed"]].tolist():
            self.zoom += k.z_rate * (zoom - self.zoom)
        tracks["steps"][far] = 0
        tracks["hits"] += 1
        tracks["doubt"], tracks["misses"], tracks["seen_s"] = 0, 0, moment.frame.time_s
        self.tracks[rows] = tracks
        for row, xyxy, lost in zip(rows.tolist(), corrected, far.tolist(), strict=True):
            flow.remember(*self._picture(moment.frame), xyxy, self._appearance[row], lost)

    def _start(self, moment: Moment, found: Boxes) -> Array:
        new, appearance = np.zeros(len(found), TRACK), np.zeros((len(found), *flow.APPEARANCE), np.float32)
        if len(found):
            new["id"] = self._next_id + np.arange(len(found))
            new["label"], new["xyxy"] = found.label, shifted(found.xyxy, moment.shift)
            new["belief"], new["seen_s"], new["hits"] = found.score * self._tuning.b_first, moment.frame.time_s, 1
            new["zoom"] = np.clip(
                self.zoom * np.exp(self._tuning.z_gain * (self._tuning.z_score - found.score)),
                self._tuning.target,
                self._tuning.z_most,
            )
            for xyxy, one in zip(found.xyxy.astype(np.float64), appearance, strict=True):
                flow.remember(*self._picture(moment.frame), xyxy, one, True)
            self._next_id += len(found)
            self.tracks, self._appearance = np.append(self.tracks, new), np.concatenate([self._appearance, appearance])
        return new["id"]

    def _picture(self, frame: Frame) -> tuple[Array, int, bool]:
        """The arguments for flow. Numba compiles once for read-only arrays, as those of the object store are."""
        luma = frame.planes[0][: frame.size[1]]
        luma.flags.writeable = False
        return luma, frame.size[0], bool(self.wrap)

    def _tidy(self) -> None:
        """End the tracks that have left the frame or faded."""
        xyxy = self.tracks["xyxy"]
        if self.wrap:
            xyxy[:, ::2] -= xyxy[:, :1] // self.wrap * self.wrap
        tracks = self.tracks
        alive = (tracks["belief"] > FAINTEST_SCORE * (1 + tracks["doubt"])) & (
            tracks["misses"] < 2 + 4 * tracks["confirmed"]
        )
        self.keep(alive & (self._inside() > 0.3))
