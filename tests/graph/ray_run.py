"""Python to run before the command, in order to change how the graph is run."""

import sys

_FORCED = """
from dataclasses import replace
from foveate.pipeline.session import Session
Session.__init__ = lambda self, plan, *a, init=Session.__init__, **k: init(self, replace(plan, on_ray=%s), *a, **k)
"""
ON_RAY = _FORCED % True
"""A run of one file uses the graph too, as a run of several does."""
WITHOUT_RAY = _FORCED % "plan.live"
"""A run of several files stays in one process, as a run of one does. That saves about 8 s of CPU."""
COMMAND_WITHOUT_RAY = sys.executable, "-c", WITHOUT_RAY + "from foveate.cli.main import main; main()"


def in_groups(count):
    """For `in_the_driver`: the cameras form this many groups, however few the cores."""
    return f"from foveate.graph import layout as l; l.group_cameras = lambda loads, *_: (l.spread(loads, {count}), 1)"


def in_the_driver(code):
    """The driver's process runs this code first."""
    program = f"{code}\nfrom foveate.graph.driver_main import main; main()"
    return f"from foveate.graph import launch; launch.COMMAND[-2:] = '-c', {program!r}\n"
