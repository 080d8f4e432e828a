"""Detectors: model formats, the runtime and the hub."""
