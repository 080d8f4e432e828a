"""The parameters of the policies and the tracker. One set of defaults serves every scene.

`tuning:` in the config overrides them, for research; the benchmark's ablation works that way.
"""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Tuning:
    # The weight of each cue: 0 takes it out.
    motion: float = 1.0
    contrast: float = 1.0
    doubt: float = 1.0
    age: float = 1.0
    # Parts that can be switched off with 0.
    msprt: float = 1
    packing: float = 1
    zoom: float = 1
    flow: float = 1
    shared: float = 1
    # The baselines' tile, as a multiple of the model's size.
    tile: float = 2.0

    target: float = 1.5
    stretch: float = 2.0
    margin: float = 0.5
    margin_doubt: float = 0.15
    blob_margin: float = 0.35
    rate: float = 20.0
    memory_s: float = 0.3
    prior: float = 2.0
    blob_value: float = 1.0
    empty: float = 0.15
    survey: float = 0.3
    survey_growth: float = 0.3
    whole: float = 1.0
    confirm: float = 0.5
    edge: float = 0.5
    rider: float = 0.03
    alarm: float = 0.25
    kappa: float = 0.6
    cap_s: float = 2.0
    worth0: float = 3.0
    merge: float = 1.0
    finer: float = 0.2
    peak: float = 0.05
    d_move: float = 0.15
    d_time: float = 0.02
    d_err: float = 2.0
    err0: float = 0.3
    d_crowd: float = 0.3
    fade: float = 0.7
    miss: float = 0.4
    miss_hidden: float = 0.8
    b_rate: float = 0.5
    b_first: float = 0.8
    birth: float = 0.1
    g_pos: float = 0.6
    g_size: float = 0.35
    gate: float = 0.3
    nms: float = 0.6
    lr: float = 0.15
    va: float = 0.3
    pen: float = 0.015
    cap: float = 30.0
    wl: float = 0.3
    keep_t: float = 0.0
    dup: float = 0.6
    still_bonus: float = 1.0
    fine_new: float = 1.0
    fine_target: float = 1.4
    whole_scale: float = 0.3
    explains: float = 0.15
    explain_size: float = 1.1
    blob_size: float = 1.0
    blob_least: float = 1.0
    blob_w: float = 1.0
    blob_h: float = 1.7
    recheck: float = 0.5
    margin_y: float = 0.75
    full_belief: float = 0.6
    weak_zoom: float = 1.0
    peak_level: float = 100
    peaks: float = 16
    edge_px: float = 1.5
    seen_px: float = 1.2
    inner: float = 2.0
    habit: float = 2.0
    habit_s: float = 3.0
    most: float = 4.0
    explain_reach: float = 0.5
    empty_reach: float = 2.0
    parallax_rate: float = 0.1
    parallax_floor: float = 0.003
    least: float = 0.7
    max_scale: float = 2.0
    target_spare: float = 0.5
    price0: float = 3.0
    d_far: float = 2.0
    far0: float = 0.35
    theta: float = 0.5
    small: float = 0.9
    s_crowd: float = 0.6
    s_over: float = 0.8
    s_speed: float = 0.4
    recall: float = 0.5
    recall_most: float = 0.7
    hurry_s: float = 3.0
    worthwhile: float = 0.15
    company: float = 0.2
    company_all: float = 0.5
    overlap: float = 0.5
    thinnest: float = 5.0
    blob_most: float = 2.5
    blob_power: float = 0.5
    b_fall: float = 0.25
    z_gain: float = 0.8
    z_score: float = 0.66
    z_most: float = 3.8
    z_rate: float = 0.05
    z_first: float = 2.0
