"""Python to run before the command, in order to change how the graph is run."""

ON_RAY = """
from dataclasses import replace
from foveate.pipeline.session import Session
Session.__init__ = lambda self, plan, *a, init=Session.__init__, **k: init(self, replace(plan, on_ray=True), *a, **k)
"""
"""A run of one file uses the graph too, as a run of several does."""


def in_the_driver(code):
    """The driver's process runs this code first."""
    program = f"{code}\nfrom foveate.graph.driver_main import main; main()"
    return f"from foveate.graph import launch; launch.COMMAND[-2:] = '-c', {program!r}\n"
