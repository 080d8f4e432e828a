"""Validates the lines of a run's logs before they are imported. Users may have edited them."""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import orjson
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from foveate.errors import UsageError
from foveate.geo.fleet import OBJECT_EVENTS
from foveate.report import utc_text

Verdict = Literal["confirmed", "dismissed"] | None
Utc = Annotated[str, AfterValidator(datetime.fromisoformat)]
Seconds = Annotated[float, Field(gt=-1e9, lt=1e9)]
Pixels = Annotated[float, Field(gt=-1e9, lt=1e9)]
Degrees = Annotated[float, Field(ge=-180, le=180)]
LonLat = Annotated[list[Degrees], Field(min_length=2, max_length=2)]


class Line(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)


class Status(Line):
    source: str
    found: dict[str, int]


class Summary(Line):
    started: Utc
    seconds: Seconds
    finished: bool
    live: bool
    cameras: dict[str, Status]


class Geo(Line):
    lat: float = Field(ge=-90, le=90)
    lon: Degrees
    error_m: float = Field(ge=0)


class Event(Line):
    event: str
    camera: str
    time: Seconds
    utc: Utc = ""
    id: int = Field(0, ge=0, lt=2**63)
    kind: str = Field("", alias="class")
    zones: list[str] = []
    zone: str = ""
    line: str = ""
    direction: str = ""
    rule: str = ""
    reason: str | None = None


class ObjectEvent(Event):
    id: int = Field(ge=0, lt=2**63)
    kind: str = Field(alias="class")
    score: float
    frame: int
    duration: Seconds = 0
    geo: Geo | None = None
    box: Annotated[list[Pixels], Field(min_length=4, max_length=4)]
    picture: str = ""
    view: str = ""
    picture_time: Seconds = 0
    picture_utc: Utc | None = None
    origin: str = ""
    origin_start: Seconds = 0
    origin_utc: Utc | None = None


class Ground(Line):
    camera: str
    position: LonLat
    seen: list[LonLat] | None = None
    examined: list[list[LonLat]] = []
    unusable: dict[str, list[list[LonLat]]] = {}
    time: Seconds
    utc: Utc | None = None
    origin: str = ""


class Judgement(Line):
    """A line of verdicts.jsonl. docs/reference/records.md describes the fields."""

    keys: list[str]
    id: str = ""
    reviewer: str = ""
    frames: list[int] = []
    replaces: list[str] = []
    verdict: Verdict = None
    overruled: Verdict = None
    note: str = ""
    split: list[str] = []
    undo: str = ""


def checked(
    logs: Iterable[Path], shape: type[Line], unreadable: Callable[[Path, int], None] | None = None
) -> Iterator[dict[str, Any]]:
    """Yields the lines of these logs as dicts. Raises UsageError at one that does not fit `shape`, or is not JSON.

    An unfinished last line is skipped: it is being written, or a crash cut it. If `unreadable` is given, it is called
    with the file and number of each other line that is not JSON, instead of raising.
    """
    for log in logs:
        with suppress(FileNotFoundError), log.open("rb") as file:
            for number, text in enumerate(file, 1):
                try:
                    line = orjson.loads(text.removeprefix(BOM_UTF8))
                    shape.model_validate(line)
                    if shape is Event and line["event"] in OBJECT_EVENTS:
                        ObjectEvent.model_validate(line)
                except orjson.JSONDecodeError:
                    if text.endswith(b"\n") and text.removeprefix(BOM_UTF8).strip():
                        if unreadable is None:
                            raise _damaged(log, number, "it is not JSON") from None
                        unreadable(log, number)
                except ValidationError as error:
                    fault = error.errors()[0]
                    where = ".".join(map(str, fault["loc"])) or "line"
                    raise _damaged(log, number, f"{where}: {fault['msg']}") from None
                else:
                    yield line


def _damaged(log: Path, number: int, why: str) -> UsageError:
    return UsageError(
        f"{log} is damaged ({why}) at line {number}, so its run was not imported. Restore the file from a copy, fix"
        " that line, or delete it to go on without it."
    )


def unix_s(utc: str) -> float:
    return datetime.fromisoformat(utc).timestamp()


def later(utc: str, seconds: float) -> str:
    """The ISO 8601 time that is so many seconds after this one."""
    return utc_text(unix_s(utc) + seconds)
