"""The settings of a run: their types and defaults, the config file, and the checks on both."""

from foveate.settings.schema import Camera, FixedPose, Outputs, Rule, Settings

__all__ = ["Camera", "FixedPose", "Outputs", "Rule", "Settings"]
