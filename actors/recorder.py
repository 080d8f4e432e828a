"""Encodes the annotated videos of a group's cameras."""

from foveate.pipeline.videos import Videos


class Recorder(Videos):
    """A subclass only for its name, which Ray uses as the title of the process."""
