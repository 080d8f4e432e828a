"""`foveate run` and `foveate demo`."""

import sys
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from foveate.attention.policies import POLICIES
from foveate.cli.stopping import Stopper

if TYPE_CHECKING:
    from foveate.settings import Settings

_TIME = "seconds, H:MM:SS or '2027-01-02 03:15'"
Text = str | None
Model = Annotated[
    Text,
    typer.Option(
        metavar="FILE|NAME|hf:REPO/FILE", help="The detector: also yolox-nano or yolox-tiny. [default: detr-resnet-50]"
    ),
]
Device = Annotated[
    Text, typer.Option(metavar="auto|cpu|cuda|tensorrt", help="Where the detector runs. [default: auto]")
]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The run folder. [default: runs/<date-time>, or live: runs/<config's name>]"),
]
Lens = Annotated[Text, typer.Option(metavar="flat|equirect|fisheye", help="The lens of every camera.")]
MinSize = Annotated[
    float | None, typer.Option(metavar="PIXELS", help="The smallest object that must be found. [default: 48]")
]
Serve = Annotated[Text, typer.Option(metavar="[HOST:]PORT", help="Serve the live page, metrics and health.")]
SearchArea = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The ground that drones are to search, as KML, KMZ or GeoJSON.")
]
Budget = Annotated[float | None, typer.Option(help="Detector calls a second, for all cameras together.")]


def run(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="[NAME=]SOURCE... | CONFIG.yaml", help="Videos, photos, folders or URLs, or a config."),
    ],
    model: Model = None,
    classes: Annotated[
        Text, typer.Option(metavar="person,car|all", help="What to find. [default: COCO's people, vehicles, animals]")
    ] = None,
    budget: Budget = None,
    policy: Annotated[Text, typer.Option(metavar="|".join(POLICIES), help="How to choose the crops to detect.")] = None,
    lens: Lens = None,
    min_size: MinSize = None,
    min_stay: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Skip quiet video, but find what stays this long.")
    ] = None,
    fps: Annotated[
        float | None, typer.Option(help="Frames a second to search. [default: all of a file, 10 of a live camera]")
    ] = None,
    from_: Annotated[Text, typer.Option("--from", metavar="TIME", help=f"Start here in a recording: {_TIME}.")] = None,
    to: Annotated[Text, typer.Option(metavar="TIME", help="Stop here in a recording.")] = None,
    timezone: Annotated[
        Text,
        typer.Option(metavar="Europe/Berlin", help="Time zone of file names, --from and --to. [default: local]"),
    ] = None,
    channel: Annotated[
        Text, typer.Option(metavar="NAME", help="The one camera to read, in a recorder's folder that holds several.")
    ] = None,
    sequence_fps: Annotated[
        float | None, typer.Option(help="Read photos as the frames of a video of this rate.")
    ] = None,
    pixel_aspect: Annotated[
        float | None, typer.Option(help="A pixel's width over its height, such as 2 in half-width recordings.")
    ] = None,
    device: Device = None,
    out: Out = None,
    search_area: SearchArea = None,
    video: Annotated[bool | None, typer.Option("--video", help="Write videos with boxes and ids.")] = None,
    show_looks: Annotated[
        bool | None, typer.Option("--show-looks", help="Draw where the detector looked, in videos and on the page.")
    ] = None,
    duration: Annotated[float | None, typer.Option(metavar="SECONDS", help="Stop after this much stream time.")] = None,
    address: Annotated[Text, typer.Option(metavar="RAY_ADDRESS", help="Run on this Ray cluster.")] = None,
    serve: Serve = None,
) -> None:
    """Find and track objects in videos, photos and live cameras. Flags override the config.

    If a run of files is stopped, run the same command again to resume it.
    """
    flags = dict(locals())
    with Stopper(may_reload=True) as stopper:
        _run(stopper=stopper, resumable=True, **flags)


def demo(model: Model = None, budget: Budget = 5, device: Device = None, out: Out = None, serve: Serve = None) -> None:
    """Run on sample clips of real people, and write annotated videos."""
    flags = dict(locals())
    with Stopper() as stopper, tempfile.TemporaryDirectory(prefix="foveate-demo") as folder:
        from foveate.sources.samples import sample_cameras

        _run(sample_cameras(Path(folder)), stopper, classes="person,car", video=True, show_looks=True, **flags)


def hide_arguments(settings: "Settings") -> None:
    """Take a URL's password out of the process list, where every user of the machine could read it."""
    if any("://" in word for word in sys.argv) and any(c.password or c.secret_url for c in settings.cameras.values()):
        from setproctitle import setproctitle

        setproctitle("foveate")


def _run(sources: Any, stopper: Stopper, resumable: bool = False, **flags: Any) -> None:
    from foveate.cli.console import Console
    from foveate.pipeline.plan import make_plan
    from foveate.pipeline.reloading import Reloader
    from foveate.pipeline.session import Session
    from foveate.settings.load import config_path, make_settings
    from foveate.sources.address import is_live

    load = partial(make_settings, sources, **flags)
    reloader = Reloader(path, load) if isinstance(sources, list) and (path := config_path(sources)) else None
    settings = reloader.settings if reloader else load()
    hide_arguments(settings)
    if not any(is_live(camera.source) for camera in settings.cameras.values()):
        reloader = None
    stopper.reload = reloader.ask if reloader else None
    session = Session(make_plan(settings), stopper.asked, resumable, reloader)
    stopper.heeded = lambda: session.working
    with Console(session) as console, closing(session.reports()) as reports:
        for report in reports:
            console.show(report)
    console.sum_up()
    raise typer.Exit(1 if session.failures() else 0)
