"""`foveate history`: a folder's events or counts, for other programs. It needs no Ray and no model."""

import math
import os
import sys
from contextlib import closing
from datetime import UTC, datetime, tzinfo
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import orjson
import typer

from foveate.errors import UsageError

if TYPE_CHECKING:
    from foveate.store.database import Db
    from foveate.store.history import Search
    from foveate.store.runs import StoredRun

EVENTS = (
    *("start", "end", "sighting", "relabel", "enter", "leave", "cross"),
    *("alert", "acknowledge", "clear", "arm", "disarm", "down", "up"),
)
INTERVALS = "day", "hour", "quarter"
MOST_GAPS = 20
NAMED_CAMERAS = 4
LINES_AT_ONCE = 200

Text = str | None


def history(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The `out` of one or more runs. One may be going.")],
    camera: Annotated[Text, typer.Option(metavar="NAME")] = None,
    event: Annotated[Text, typer.Option(metavar="KIND", help=f"One of {', '.join(EVENTS)}.")] = None,
    class_name: Annotated[Text, typer.Option("--class", metavar="NAME")] = None,
    zone: Annotated[Text, typer.Option(metavar="NAME")] = None,
    line: Annotated[Text, typer.Option(metavar="NAME")] = None,
    from_: Annotated[
        Text, typer.Option("--from", metavar="TIME", help="'2027-01-02 03:15', or seconds from a recording's start.")
    ] = None,
    to: Annotated[Text, typer.Option(metavar="TIME", help="Up to this time, which is left out.")] = None,
    timezone: Annotated[
        Text, typer.Option(metavar="Europe/Berlin", help="Of times and days. [default: the cameras', or else local]")
    ] = None,
    counts: Annotated[
        Text, typer.Option(metavar="|".join(INTERVALS), help="Print the counts of zones and lines as CSV instead.")
    ] = None,
) -> None:
    """Print events as JSON lines, oldest first. Times in which a camera was not watched go to standard error."""
    from foveate.store.history import Search
    from foveate.store.opening import open_store
    from foveate.store.runs import runs

    event, counts = _one_of("--event", event, EVENTS), _one_of("--counts", counts, INTERVALS)
    if counts and event:
        raise UsageError("--counts counts entries, exits and crossings, so it takes no --event: use --zone or --line.")
    if zone and line and not counts:
        raise UsageError("No event is both in a zone and on a line: give --zone or --line.")
    database, name = open_store(folder)
    try:
        with closing(database.connect()) as db, database.explained():
            covered = runs(db, name)
            names = {"camera": camera, "class": class_name, "zone": zone, "line": line}
            names = {kind: _known(db, covered, kind, typed) for kind, typed in names.items()}
            local = _time_zone(db, covered, names["camera"], timezone)
            more = {"event": event, "run": covered[0].id if name else None, "sightings": True}
            wanted = Search.model_validate(names | _span(from_, to, local) | more)
            _print_counts(db, covered, wanted, counts, local) if counts else _print_events(db, wanted)
            sys.stdout.flush()
            for caution in _cautions(db, covered, wanted, local, bool(counts)):
                typer.echo(caution, err=True)
    except BrokenPipeError:  # as after `| head`. Python would try to flush again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        raise UsageError(f"Can't print the history of {folder}: {error.strerror}.") from None


def _one_of(flag: str, typed: Text, choices: tuple[str, ...]) -> Text:
    if typed is not None and typed.strip().lower() not in choices:
        raise UsageError(f"{flag} can't be {typed!r}: give one of {', '.join(choices)}.")
    return typed and typed.strip().lower()


def _known(db: "Db", covered: list["StoredRun"], kind: str, typed: Text) -> Text:
    """The name as the history spells it. A mistyped one must not look as if nobody came."""
    from foveate.store.history import names

    if typed is None or typed in (known := names(db, covered, kind)):
        return typed
    if len(alike := [name for name in known if name.casefold() == typed.strip().casefold()]) == 1:
        return alike[0]
    said = f"The history has no {kind} {typed!r}. It has {', '.join(sorted(known)) or 'none'}."
    if kind != "class":
        raise UsageError(said)
    typer.echo(said, err=True)  # It may well be a class that was sought, and never found.
    return typed


def _time_zone(db: "Db", covered: list["StoredRun"], camera: Text, typed: Text) -> tzinfo | None:
    from foveate.sources.wallclock import zone_of
    from foveate.store.runs import sources

    zones = {name: zone for run in covered for name, (_, zone) in sources(db, run.id).items() if camera in (None, name)}
    if typed is None and len(given := set(filter(None, zones.values()))) > 1:
        typer.echo(
            f"The cameras are in {' and '.join(sorted(given))}, so times are local: --timezone chooses.", err=True
        )
    elif typed is None:
        typed = next(iter(given), None)
    try:
        return None if typed is None else zone_of(typed)
    except ValueError as error:
        raise UsageError(f"--timezone {typed!r}: {error}.") from None


def _span(from_: Text, to: Text, local: tzinfo | None) -> dict[str, Any]:
    from foveate.sources.wallclock import parse_time, unix_s

    span: dict[str, Any] = {}
    for end, typed in ("from", from_), ("to", to):
        try:
            moment = None if typed is None else parse_time(typed)
            if typed and typed.count(":") == 1 and isinstance(moment, float):
                raise ValueError("give its date too, like '2027-01-02 03:15'; or 0:03:15 for a place in a recording")
        except ValueError as error:
            raise UsageError(f"--{end} {typed!r}: {error}.") from None
        if isinstance(moment, datetime):
            span[f"{end}_utc"] = datetime.fromtimestamp(unix_s(moment, local), UTC)
        elif moment is not None:
            span[f"{end}_s"] = moment
    if any(
        span.keys() >= {low, high} and span[low] >= span[high]
        for low, high in (("from_utc", "to_utc"), ("from_s", "to_s"))
    ):
        raise UsageError(f"--to {to!r} is not after --from {from_!r}.")
    return span


def _print_events(db: "Db", wanted: "Search") -> None:
    """Paths are given from the folder that was asked about."""
    from foveate.sinks.sink import to_lines
    from foveate.store.history import search, with_prefix
    from foveate.store.runs import runs

    prefixes = {run.id: f"{run.folder}/" for run in runs(db) if run.folder and wanted.run is None}
    events = (with_prefix(match.event, prefixes.get(match.run, "")) for match in search(db, wanted))
    while some := list(islice(events, LINES_AT_ONCE)):
        sys.stdout.buffer.write(to_lines(some))


def _print_counts(db: "Db", covered: list["StoredRun"], wanted: "Search", interval: str, local: tzinfo | None) -> None:
    from foveate.store.counts import COLUMNS, count_rows, csv_text
    from foveate.store.totals import Count

    places = {(kind, name) for kind, name in (("zones", wanted.zone), ("lines", wanted.line)) if name is not None}

    def is_wanted(count: Count) -> bool:
        named = wanted.camera in (None, count.camera) and wanted.class_name in (None, count.class_name)
        return named and (not places or (count.kind, count.name) in places)

    by_date, by_seconds = wanted.from_utc or wanted.to_utc, wanted.span_s() != (-math.inf, math.inf)
    spans = (0.0, 0.0) if by_seconds else wanted.span_utc(), (0.0, 0.0) if by_date else wanted.span_s()
    rows = count_rows(db, {run.id for run in covered}, interval, local, *spans, is_wanted)
    sys.stdout.buffer.write(csv_text([COLUMNS]).encode())
    while some := list(islice(rows, LINES_AT_ONCE)):
        sys.stdout.buffer.write(csv_text(some).encode())


def _cautions(db: "Db", covered: list["StoredRun"], wanted: "Search", local: tzinfo | None, counts: bool) -> list[str]:
    """All that could make the answer look as if nobody came."""
    from foveate.store.history import names
    from foveate.store.totals import QUARTER_S
    from foveate.store.watched import extent, gaps, repeats

    def shown(unix_s: float) -> str:
        return datetime.fromtimestamp(unix_s, local).astimezone(local).strftime("%Y-%m-%d %H:%M:%S %Z")

    low, high = wanted.span_utc()
    found = gaps(db, covered, wanted.camera, low, high)
    said = [f"{len(found) - MOST_GAPS:,} earlier gaps are not listed: ask for a shorter time."] * (
        len(found) > MOST_GAPS
    )
    for gap in found[-MOST_GAPS:]:
        others = len(gap.cameras) - NAMED_CAMERAS
        cameras = ", ".join(sorted(gap.cameras)[:NAMED_CAMERAS]) + f" and {others} more" * (others > 0)
        said.append(f"Not watched: {cameras}, from {shown(gap.from_utc)} to {shown(gap.to_utc)}: {gap.reason}.")
    first_utc, last_utc, last_s = extent(db, covered, wanted.camera)
    if first_utc and last_utc and (low > last_utc or high <= first_utc):
        said.append(f"Nothing was watched in that time. The history is from {shown(first_utc)} to {shown(last_utc)}.")
    if last_s is not None and (from_s := wanted.span_s()[0]) > last_s:
        said.append(
            f"--from was read as {from_s:,.0f} s from the start of the footage, which ends at {last_s:,.0f} s."
            " Write a time of day with its date, like '2027-01-02 03:15'."
        )
    for run in covered:
        summary = run.summary()
        failed = {name: own for name, own in summary["cameras"].items() if own.get("state") == "failed"}
        said += [f"{name} failed: {own['reason']}" for name, own in failed.items() if wanted.camera in (None, name)]
        said += [*summary.get("unread", ()), *orjson.loads(run.damage)]
    said += repeats(db, covered)
    if not counts and (deleted_utc := max(run.deleted_until_utc or -math.inf for run in covered)) > low:
        said.append(f"Events up to {shown(deleted_utc)} were deleted under a retention limit. --counts still has them.")
    if (wanted.from_utc or wanted.to_utc) and (undated := names(db, covered, "undated")):
        said.append(f"Left out, as their footage has no date: the events of {', '.join(sorted(undated))}.")
    ends = [end for end in (low, high, *wanted.span_s()) if math.isfinite(end)]
    if counts and any(end % QUARTER_S for end in ends):
        said.append("Counts are kept by quarter hour, so the time was widened to whole ones.")
    if counts and wanted.span_s() != (-math.inf, math.inf):
        said.append("Seconds choose among the counts of footage with no date. Give dates for the others.")
    return said
