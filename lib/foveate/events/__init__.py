"""The events that tracks give rise to."""
