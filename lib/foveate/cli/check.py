"""`foveate check`: tests a site's cameras, outputs and model, and estimates how many cameras the machine holds."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from foveate.cli.run import Device, Model, hide_arguments
from foveate.cli.stopping import Stopper
from foveate.errors import SourceError, UsageError
from foveate.sources.address import printable

if TYPE_CHECKING:
    from foveate.settings import Camera, Settings
    from foveate.sources.info import SourceInfo
    from foveate.sources.probe import SubStream

AT_ONCE = 16


def check(
    sources: Annotated[list[str], typer.Argument(metavar="CONFIG.yaml", help="A config, or sources as for `run`.")],
    model: Model = None,
    device: Device = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the snapshots.")] = Path("snapshots"),
) -> None:
    """Test a config before leaving it running.

    Tries each camera and output, draws masks, zones and lines, fetches the model, and measures how many cameras fit.
    """
    with Stopper() as stopper:
        raise typer.Exit(int(_check(sources, model, device, out, stopper)))


def _check(sources: list[str], model: str | None, device: str | None, out: Path, stopper: Stopper) -> bool:
    """Returns whether a camera or an output failed."""
    from foveate.cli.capacity import trial
    from foveate.detection.devices import choose_device
    from foveate.detection.model import load_model
    from foveate.engine.setup import with_classes, with_rules
    from foveate.settings.load import make_settings

    settings = _by_channel(make_settings(sources, model=model, device=device))
    hide_arguments(settings)
    answering, failed = {}, _try_outputs(settings)
    print(f"Trying {len(settings.cameras)} camera(s)...", flush=True)
    with ThreadPoolExecutor(AT_ONCE) as pool:
        tries = {name: pool.submit(_try, camera, out / f"{name}.jpg") for name, camera in settings.cameras.items()}
        for name, tried in tries.items():
            try:
                info, sub = tried.result()
                print(f"{name}: {_described(info, settings.cameras[name])}; see {out / name}.jpg", flush=True)
                if sub:
                    failed |= isinstance(sub, SourceError) or not sub.matched
                    print(f"{name}: its sub stream{printable(_sub_described(sub))}", flush=True)
                answering[name] = info, sub.info if sub and not isinstance(sub, SourceError) and sub.matched else None
            except SourceError as error:
                waiting = str(error).startswith("waiting for a push")  # A drone need not be flying yet.
                failed |= not waiting
                print(f"{name}: {'' if waiting else 'FAILED: '}{printable(str(error))}", flush=True)
    detector = load_model(settings.model, settings.class_names)
    with_rules(with_classes(settings.cameras, settings.classes, detector), settings.alerts, detector)  # as a run checks
    print(f"Model: {detector.path} ({detector.size[0]}×{detector.size[1]}) is on this machine, and needs no network.")
    for advice in detector.advice(None if settings.address else choose_device(settings.device)):
        print(advice)
    if videos := {name: infos for name, infos in answering.items() if not infos[0].photo}:
        print(f"Running {len(videos)} camera(s) for some seconds, to measure them...", flush=True)
        print(*trial(settings, videos, stopper), sep="\n")
    return failed


def _by_channel(settings: "Settings") -> "Settings":
    """The cameras that a run would have. A source that can't be listed is reported when its camera is tried."""
    from foveate.pipeline.folders import with_channels

    with suppress(UsageError):
        settings, notices = with_channels(settings)
        for notice in notices:
            print(printable(notice))
    return settings


def _try_outputs(settings: "Settings") -> bool:
    """Returns whether an output failed. Nothing is published, and no MQTT last will is set."""
    from foveate.pages.server import listen
    from foveate.sinks.broker import Login
    from foveate.sinks.zeromq import ZmqSink

    def mqtt(_: object) -> str:
        login = Login(settings.outputs)
        try:
            login.connect(login.client()).disconnect()
        except OSError as error:
            raise UsageError(f"Can't reach {login.name}: {error}.") from None
        return f"connected to {login.name}"

    def free(opener: Callable[[str], Any], address: str) -> str:
        opener(address).close()
        return f"{address} is free"

    tries: list[tuple[str, Any, Callable[[Any], str]]] = [
        ("MQTT", settings.outputs.mqtt, mqtt),
        ("ZeroMQ", settings.outputs.zmq, partial(free, ZmqSink)),
        ("Live page", settings.serve, partial(free, listen)),
    ]
    failed = False
    for name, address, attempt in (entry for entry in tries if entry[1]):
        try:
            print(f"{name}: {attempt(address)}", flush=True)
        except UsageError as error:
            failed = True
            print(f"{name}: FAILED: {error}", flush=True)
    return failed


def _try(camera: "Camera", path: Path) -> tuple["SourceInfo", "SubStream | SourceError | None"]:
    from foveate.pages.snapshot import snapshot
    from foveate.sources.probe import probe, probe_sub

    info, frame = probe(camera)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(snapshot(frame, camera))
    except OSError as error:
        raise UsageError(f"Can't write {path}: {error.strerror}. Choose another folder with --out.") from None
    try:
        return info, probe_sub(camera)
    except SourceError as error:
        return info, error


def _sub_described(sub: "SubStream | SourceError") -> str:
    if isinstance(sub, SourceError):
        return f" FAILED: {sub}"
    if not sub.matched:
        why = "shows another scene" if sub.matched is False else "could not be compared with the main stream"
        return f" FAILED: it {why}, so the main stream is used alone: check that both addresses are of one camera"
    x0, y0, x1, y1 = sub.span
    view = (
        "the same view" if sub.span == (0, 0, 1, 1) else f"{x1 - x0:.0%} of the width and {y1 - y0:.0%} of the height"
    )
    offset = "nothing moved, so its offset is not known yet"
    if sub.offset_s is not None:
        offset = f"{abs(sub.offset_s):.2f} s {'late' if sub.offset_s >= 0 else 'early'}"
    return f": {_described(sub.info)}; {view}; {offset}"


def _described(info: "SourceInfo", camera: "Camera | None" = None) -> str:
    from foveate.grid import Grid

    ignored = (
        f"its mask ignores {Grid((400, 400), 1).filled(camera.mask).mean():.0%}" if camera and camera.mask else None
    )
    size = "{}×{}".format(*info.size) if info.size else None
    rate = f"{info.fps:.4g} fps" if info.fps and not info.photo else None
    return ", ".join(filter(None, ("photos" if info.photo else info.codec, size, rate, ignored)))
