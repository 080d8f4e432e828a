"""The work of one tick, without Ray."""
