"""Encodes the annotated videos of a group's cameras."""

from foveate.runs.videos import Videos


class Recorder(Videos):
    """Its name is the title of its process."""
