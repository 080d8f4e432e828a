"""`python -m foveate` is the `foveate` command."""

from importlib.metadata import entry_points

if __name__ == "__main__":
    entry_points(group="console_scripts")["foveate"].load()()
