"""`python -m foveate` is the `foveate` command."""

from importlib.metadata import entry_points

entry_points(group="console_scripts")["foveate"].load()()
