"""The run folder: what is stored, how it is read back, and when it is deleted."""
