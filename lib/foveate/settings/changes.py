"""Which parts of a running camera must restart when its settings change."""

from foveate.settings.schema import Camera

_EVENTS_ONLY = {"zones", "lines", "directions", "ignore", "riders", "alerts"}
_TRACKING_ONLY = {"mask", "classes", "min_size", "min_score", "revisit"}


def needs_new_tracks(old: Camera, new: Camera) -> bool:
    """Whether its cues and its tracker must start again. They go on if only zones, lines and rules changed."""
    return bool(_changed(old, new) - _EVENTS_ONLY)


def needs_new_connection(old: Camera, new: Camera) -> bool:
    """Whether it must be opened again. With `min_stay`, what is decoded depends on the mask and the sizes too."""
    return needs_new_tracks(old, new) if new.min_stay else bool(_changed(old, new) - _EVENTS_ONLY - _TRACKING_ONLY)


def _changed(old: Camera, new: Camera) -> set[str]:
    """The keys that differ. Setting `min_size` to its default counts too, as only the default adapts to the pose."""
    typed = (old.model_fields_set ^ new.model_fields_set) & {"min_size"}
    return typed | {key for key in Camera.model_fields if getattr(old, key) != getattr(new, key)}
