"""The work of a tick, without Ray: its phases, the messages between them, and `Engine`, which runs them in order."""
