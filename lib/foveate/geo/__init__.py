"""Positions on the ground: where each object is, which tracks are one find, and what ground was examined."""
