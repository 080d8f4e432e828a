"""The failures that users see as one line. Each message says what was wrong, where, and what to do."""


class UsageError(ValueError):
    """Bad usage, config or input, found before any work: exit status 2."""


class SourceError(RuntimeError):
    """A source broke while it was read. Its camera stops or reconnects; the others go on."""


class LoginError(SourceError):
    """A camera refused the login that it was given. Trying it again and again can lock the account."""


class GraphError(RuntimeError):
    """A part of the run failed in a way that a restart can't fix. What was written so far is kept: exit status 1."""


class DetectorError(GraphError):
    """The user's own detector function raised, or returned something other than detections."""


class Stopped(Exception):
    """The user asked to stop while the run was waiting for something. The run catches it, and closes."""
