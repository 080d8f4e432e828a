"""The parameters that trade attention's and tracking's errors against each other. `tuning:` overrides them.

Constants that describe the world or a mechanism stand at the top of their own modules.

`python -m bench.fit` fits the tracker's, and checks the fit on scenes that it left out. A *length* is the square
root of a box's area, so that one set of values serves people, cars and boats at any distance.
"""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Switches:
    """The parts that the benchmark's ablation takes out. docs/how-it-works.md says what 0 does to each."""

    motion: float = 1.0
    doubt: float = 1.0
    age: float = 1.0
    msprt: float = 1
    packing: float = 1
    zoom: float = 1
    flow: float = 1
    contrast: float = 1.0
    """The weight of bottom-up saliency in the papers' policies."""
    tile: float = 2.0
    """The side of the baselines' tile, in model inputs."""


@dataclass(frozen=True, slots=True)
class Tuning(Switches):
    # What a look is worth. The unit is one wrong box put right.
    least_odds: float = 0.28
    """The MSPRT's threshold with a budget to spare. Higher means fewer calls."""
    crowding: float = 0.5
    """That threshold grows as this power of the number of moving objects, as one wrong box matters less in a crowd."""
    search_odds: float = 6.0
    """A search for more objects near the known ones needs this many times `least_odds`, in a crowd or not."""
    rider_odds: float = 0.8
    """The share of the threshold that a look must be worth, for its size, to be added to another look's call."""
    discovery: float = 2.0
    """The worth of finding a new object."""
    confirm_gain: float = 1.1
    """The worth of a second look at a tentative track, for each unit of its confidence."""
    periphery: float = 0.3
    """The worth of a coarse look at a moving camera's whole frame, for each second since the last one."""
    new_ground: float = 0.35
    """The worth of a tile that has never been examined."""
    motion_prior: float = 0.035
    """The odds that a region holds a new object, before its motion is weighed."""
    fruitless: float = 0.15
    """What is left of those odds at a place after a look at its motion found nothing."""
    company: float = 0.25
    """The undetected objects that are expected near each one found."""
    arrivals: float = 0.25
    """The undetected objects that are expected in a tile where everything moves, so that motion tells nothing."""
    turnover: float = 0.4
    """The rate a second at which both come back after a look, where things move."""

    # How a look is framed.
    shown_px: float = 56
    """The length at which an object is shown to the detector. Larger gives better boxes, and takes more calls."""
    thrift: float = 0.7
    """How much smaller it is shown for each unit of a call's price, if it scores well and is not hidden."""
    margin: float = 0.42
    """The context on each side of an object, in lengths. The detector scores a tight crop far lower."""

    # Between looks.
    lost_mismatch: float = 0.8
    """The mismatch with its template, from 0 to 1, at which flow is as likely to have lost an object as not."""
    flow_prior: float = 0.06
    """What a match at the edge of the search adds to its mismatch."""
    memory_s: float = 1.0
    """The time over which a template is renewed and the course is averaged."""
    velocity_s: float = 0.33
    """The time over which flow's velocity is averaged. Each length that the object goes counts as much again."""
    drift: float = 0.016
    """The variance of position that a box gains for each length that flow carries it. Its log size gains twice that."""
    slip: float = 0.32
    """The same, for each length that it goes while flow does not follow its object."""
    wander: float = 0.5
    """How fast a hidden object strays from its course, as a share of its speed."""

    # Which detection belongs to which track. Evidence is in nats.
    box_noise: float = 0.05
    """The standard deviation of a sure detection's position, in lengths."""
    iou_weight: float = 2.5
    """The evidence gained for each unit of IoU between the detection and the track's box."""
    colour_weight: float = 23
    """The evidence lost for each unit of distance between colours."""
    same_colours: float = 0.44
    """The distance at which colours speak neither for nor against a pair."""
    fading: float = 0.1
    """What is added to that distance for an object that has been out of sight, as it turns and the light changes."""
    other_colours: float = 0.62
    """The distance beyond which such an object is certainly another."""
    score_weight: float = 1.5
    """The weight of the logarithm of the detection's score, so that sure detections are served first."""
    known_bonus: float = 2.0
    """What a confirmed track is given against a tentative one."""
    rejoin_bias: float = 3.5
    """The evidence that a track which appears away from the frame's edge is a lost one."""
    rejoin_s: float = 0.8
    """The longest that a track waits with its confirmation while it nearly matches a lost one."""

    # The life of a track.
    birth_score: float = 0.15
    """The least score that starts a track. It is lower for an object that was shown too small."""
    memory: float = 0.85
    """The weight that earlier scores and colours keep at each detection."""
    first_doubt: float = 1.6
    """Confidence is the mean score × detections / (detections + this × (1 − the mean score))."""
    still_factor: float = 0.85
    """The factor on the confidence of a track that has never moved."""
    neighbour_gain: float = 0.25
    """Confidence grows as this power of 1 + the number of confirmed neighbours, since objects come in groups."""
    small_share: float = 0.27
    """A track is doubted more as its length falls towards this share of `min_size`, until it is often seen to move."""
    overlap_doubt: float = 0.8
    """The share of its confidence that a tentative track loses inside a surer one."""
    miss_doubt: float = 0.11
    """The share of its mean score that a track loses when a look misses it."""
    miss_weight: float = 0.75
    """The share of its probability of still being there that it loses then."""
    tolerance: float = 0.3
    """The error of position, in lengths, at which a box is as likely wrong as right."""
    least_shown: float = 0.36
    """A track is lost once its box is less likely than this to be right."""
    lost_s: float = 4.0
    """How long a lost track waits to be found again."""
    behind_s: float = 8.0
    """The same, for one that was lost well inside the frame. Its object may be standing behind something."""
