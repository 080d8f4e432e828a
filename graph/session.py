"""The console still imports Session from here."""

from foveate.runs.session import Session

__all__ = ["Session"]
