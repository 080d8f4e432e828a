"""Encodes the annotated videos of a group's cameras."""

from foveate.pipeline.videos import Videos


class Recorder(Videos):
    """Its name is the title of its process."""
