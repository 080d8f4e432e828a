"""Switches for research, set by `tuning:` in the config. The benchmark's ablation works through them."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Tuning:
    # The weight of each cue: 0 takes it out.
    motion: float = 1.0
    contrast: float = 1.0
    doubt: float = 1.0
    age: float = 1.0
    # Parts that 0 switches off.
    msprt: float = 1
    packing: float = 1
    zoom: float = 1
    flow: float = 1
    # The side of the baselines' tile, in model inputs.
    tile: float = 2.0
