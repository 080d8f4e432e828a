"""Data sets that foveate makes for training."""
