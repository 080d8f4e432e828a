"""`foveate eval`: scores a user's own labelled footage at a few budgets."""

import math
import sys
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from foveate.cli.run import Device, Lens, MinSize, Model, Text
from foveate.errors import SourceError, UsageError
from foveate.sources.address import printable

if TYPE_CHECKING:
    from foveate.evaluation.trials import Budget, Trials

MOST_BUDGETS = 10
UNLABELLED_END_S = 5.0
"""Labels that end this long before the footage may have been left unfinished."""
SPARE_FRAMES = 2
"""Tools differ by this much in how many frames they take from one video."""
COLUMNS = {
    "hota": ("HOTA", ".3f"),
    "visit_f1": ("Visit F1", ".3f"),
    "visits": ("Visits", ","),
    "alerted": ("Alerted", ","),
    "repeated": ("Repeated", ","),
    "false": ("False", ","),
    "crossings": ("Crossings", ","),
    "miscounted": ("Miscounted", ","),
    "calls_per_s": ("Calls/s", ".1f"),
}
LEGEND = """\
HOTA (0 to 1) scores boxes and ids together. Visit F1 asks for one alert for each
visit of a second or more. Crossings are of three lines each way across the view."""
Figures = dict["Budget", dict[str, float]]


def evaluate(
    folder: Annotated[
        Path, typer.Argument(help="A video or img1/ with its gt.txt in MOT's format, or a folder of such folders.")
    ],
    model: Model = None,
    budgets: Annotated[str, typer.Option(help="Detector calls a second, for each sequence.")] = "2,5,10,none",
    classes: Annotated[Text, typer.Option(metavar="person,car", help="What to score. [default: all labelled]")] = None,
    class_names: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The model's classes, one to a line, if it names none.")
    ] = None,
    fps: Annotated[float | None, typer.Option(help="The rate of pictures that have no seqinfo.ini.")] = None,
    lens: Lens = None,
    min_size: MinSize = None,
    duration: Annotated[float | None, typer.Option(metavar="SECONDS", help="Score only this much of each.")] = None,
    device: Device = None,
    json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Score tracks, alerts and counts on your own labelled footage."""
    import orjson

    from foveate.evaluation.trials import scores

    settings = {"model": model, "classes": classes, "class_names": class_names, "duration": duration, "device": device}
    try:
        trials = _run(folder, _budgets(budgets), fps, settings, {"lens": lens, "min_size": min_size})
    except SourceError as error:
        raise UsageError(f"{error}. Nothing was scored") from None
    scored = next(iter(trials.values())).about.classes
    parts: dict[tuple[str | None, str | None], Figures] = {(None, None): scores(trials, scored)}
    if len(scored) > 1:
        parts |= {(None, name): scores(trials, [name]) for name in scored}
    if len(trials) > 1:
        parts |= {(name, None): scores({name: own}, scored) for name, own in trials.items()}
    if json:
        rows = [
            {"sequence": sequence, "class": name, "budget": budget} | own
            for (sequence, name), figures in parts.items()
            for budget, own in figures.items()
        ]
        print(orjson.dumps(rows, option=orjson.OPT_INDENT_2).decode())
        return
    for (sequence, name), figures in parts.items():
        print(
            printable(f"{sequence or folder.resolve().name}: {name or ', '.join(scored)}"),
            *_table(figures),
            "",
            sep="\n",
        )
    print(LEGEND)


def _run(
    folder: Path, budgets: list["Budget"], fps: float | None, given: dict[str, Any], camera: dict[str, Any]
) -> dict[str, "Trials"]:
    """Every sequence is read before the model is loaded, as that may need a download."""
    from rich.console import Console
    from rich.progress import Progress

    from foveate.detection.devices import choose_device
    from foveate.detection.model import load_model
    from foveate.detection.runtime import Detector
    from foveate.engine.detectors import LoadedModel
    from foveate.evaluation.sequences import read_sequence, sequence_folders
    from foveate.evaluation.trials import run_trials, scored_classes
    from foveate.machine import half_of_cores
    from foveate.settings.embedded import NO_SOURCE
    from foveate.settings.load import make_settings

    camera = {key: value for key, value in camera.items() if value is not None}
    settings = make_settings({"camera": NO_SOURCE}, **given, **camera)
    asked = settings.classes
    unnamed = asked[0] if asked and len(asked) == 1 and asked != ["all"] else "person"
    sequences = [read_sequence(path, fps, unnamed) for path in sequence_folders(folder)]
    model, device = load_model(settings.model, settings.class_names), choose_device(settings.device)
    classes, unknown = scored_classes(sequences, model, asked)
    _tell(*model.advice(device), *(f"{name} is not scored, as the model has no such class." for name in unknown))
    camera["lens"], trials, console = settings.cameras["camera"].lens, {}, Console(stderr=True)
    with closing(Detector(model, device, half_of_cores())) as detector:
        for sequence in sequences:
            most = math.ceil(settings.duration * sequence.fps) if settings.duration else None
            total = min(filter(None, (most, sequence.length)), default=None)
            _tell(f"Running {sequence.folder.absolute().name} at {len(budgets)} budget(s)...")
            with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
                frames = progress.track(islice(sequence.frames(), most), total, description="")
                own = run_trials(sequence, frames, LoadedModel(model, detector.detect), classes, budgets, **camera)
            _check_lengths(own, whole=own.about.frames != most)
            trials[sequence.folder.absolute().name] = own
    return trials


def _check_lengths(trials: "Trials", whole: bool) -> None:
    """Refuses labels that outlast the footage, and warns of those that end long before it."""
    sequence, frames, fps = trials.sequence, trials.about.frames, trials.about.fps
    last = int(sequence.rows[:, 0].max(initial=0))
    if whole and last > frames + SPARE_FRAMES:
        raise UsageError(
            f"{sequence.folder}: gt.txt labels frame {last}, but the video has {frames}: give the one that was labelled"
        )
    if last and frames - last > UNLABELLED_END_S * fps:
        _tell(
            f"Warning: {sequence.folder}: the labels end at {last / fps:.1f} s of {frames / fps:.1f}, so every later "
            f"track is a false one. If the rest was not labelled, give --duration {math.floor(last / fps * 10) / 10:g}."
        )


def _budgets(text: str) -> list["Budget"]:
    words = text.casefold().replace(",", " ").split()
    try:
        budgets = list(dict.fromkeys(None if word == "none" else float(word) for word in words))
    except ValueError:
        budgets = []
    if not 0 < len(budgets) <= MOST_BUDGETS or not all(each is None or 0 < each < math.inf for each in budgets):
        raise UsageError(f"--budgets is {text!r}: give up to {MOST_BUDGETS} numbers above 0, or none, as in 2,5,none")
    return budgets


def _table(figures: Figures) -> list[str]:
    titles = ["Budget", *(title for title, _ in COLUMNS.values())]
    rows = [
        [f"{budget:g}" if budget else "none"]
        + ["-" if math.isnan(own[key]) else format(own[key], style) for key, (_, style) in COLUMNS.items()]
        for budget, own in figures.items()
    ]
    widths = [max(map(len, column)) for column in zip(titles, *rows, strict=True)]
    return [" ".join(map(str.rjust, row, widths)) for row in (titles, *rows)]


def _tell(*lines: str) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr)
