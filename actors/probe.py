"""Reports a cluster node's version, files and device. Afterwards it answers pings, to show that the node is alive."""

from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from foveate.detection.devices import choose_device
from foveate.errors import UsageError
from foveate.sources.folder import footage


@dataclass(frozen=True)
class Inventory:
    version: str
    files: dict[str, tuple[int, int]]
    """The count and bytes of the files that make up each source."""
    device: str = "cpu"
    fault: str | None = None
    """Why the device that was asked for can't be used."""


class Probe:
    def __init__(self, _: None) -> None:
        pass

    def inventory(self, device: str, sources: list[str]) -> Inventory:
        return inventory(device, sources)


def inventory(device: str, sources: list[str]) -> Inventory:
    found = version("foveate"), {source: _measure(Path(source)) for source in sources}
    try:
        return Inventory(*found, device=choose_device(device, strict=True))
    except UsageError as error:
        return Inventory(*found, fault=str(error))


def _measure(source: Path) -> tuple[int, int]:
    with suppress(OSError):
        paths = footage(source, lambda _: None) if source.is_dir() else [source]
        # Without its telemetry a video would run, and give no positions.
        logs = {f"{path.stem}.srt".casefold() for path in paths}
        paths += [
            p for folder in {path.parent for path in paths} for p in folder.iterdir() if p.name.casefold() in logs
        ]
        return len(paths), sum(path.stat().st_size for path in paths)
    return 0, 0
