"""Scores tracks and counts against labelled footage, for `foveate eval` and the benchmarks."""
