"""Makes a camera of each channel in a recorder's folder, and gives times of day in `from` and `to` their dates."""

from datetime import datetime

from foveate.errors import UsageError
from foveate.names import safe_name
from foveate.settings import Camera, Settings
from foveate.sources.address import is_live
from foveate.sources.open import channels_of, inspect
from foveate.sources.stretch import stretch_of


def with_channels(settings: Settings) -> tuple[Settings, list[str]]:
    """Returns the settings with one camera for each channel, and what to tell the user. Raises UsageError."""
    parts, notices = {}, list[str]()
    for name, camera in settings.cameras.items():
        parts[name] = {name: camera} if is_live(camera.source) else _separated(name, camera, notices)
    cameras = {name: camera for own in parts.values() for name, camera in own.items()}
    if len(cameras) < sum(map(len, parts.values())):
        raise UsageError("a camera has the name that a folder's channel would get: name each one, with its `channel`")
    alerts = {
        title: rule.model_copy(update={"cameras": [part for name in rule.cameras for part in parts[name]]})
        for title, rule in settings.alerts.items()
        if rule.cameras
    }
    changes = {"cameras": cameras} | ({"alerts": settings.alerts | alerts} if alerts else {})
    return settings.model_copy(update=changes), notices


def _separated(name: str, camera: Camera, notices: list[str]) -> dict[str, Camera]:
    channels = channels_of(camera)
    stretch = stretch_of(camera, [one for own in channels.values() for one in own])
    moments = {"from_": stretch.first, "to": stretch.last}
    camera = camera.model_copy(update={key: str(at) for key, at in moments.items() if isinstance(at, datetime)})
    if stretch.other_days:
        notices.append(f"{name}: these hours were recorded on {stretch.other_days + 1} days: give dates to choose.")
    if len(channels) == 1:
        return {name: camera}
    notices.append(f"{name}: its folder holds {len(channels)} cameras: {', '.join(channels)}. `channel` picks one.")
    if camera.mask or camera.zones or camera.lines:
        notices.append(f"{name}: each gets the same mask, zones and lines, unless it is listed with its `channel`.")
    cameras, faults = {}, []
    for label in channels:
        try:
            inspect(own := camera.model_copy(update={"channel": label}))
            cameras[safe_name(f"{name}-{label}")] = own
        except UsageError as error:  # One camera that recorded nothing that night must not stop the search.
            faults.append(error)
            notices.append(f"{name}: {label} is left out: {error}")
    if not cameras:
        raise faults[0]
    return cameras
