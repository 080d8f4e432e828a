"""What the report, the review and the exports need of each log's lines. A run folder gets copied, and edited."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from foveate.errors import UsageError
from foveate.geo.fleet import OBJECT_EVENTS
from foveate.outputs.folder import read_lines
from foveate.report import utc_text

Verdict = Literal["confirmed", "dismissed"] | None
Utc = Annotated[str, AfterValidator(datetime.fromisoformat)]
Seconds = Annotated[float, Field(gt=-1e9, lt=1e9)]
Degrees = Annotated[float, Field(ge=-180, le=180)]
LonLat = Annotated[list[Degrees], Field(min_length=2, max_length=2)]


class Line(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)


class Geo(Line):
    lat: float = Field(ge=-90, le=90)
    lon: Degrees
    error_m: float = Field(ge=0)


class Event(Line):
    event: str
    camera: str
    time: Seconds
    utc: Utc | None = None


class ObjectEvent(Event):
    id: int
    kind: str = Field(alias="class")
    score: float
    frame: int
    duration: Seconds = 0
    geo: Geo | None = None
    picture: str = ""
    origin: str = ""
    origin_start: Seconds = 0
    origin_utc: Utc | None = None


class Ground(Line):
    camera: str
    position: LonLat
    seen: list[LonLat] | None = None
    examined: list[list[LonLat]] = []


class Judgement(Line):
    keys: list[str]
    verdict: Verdict = None
    note: str = ""


def checked(logs: Iterable[Path], shape: type[Line]) -> Iterator[dict[str, Any]]:
    """The whole lines of these logs. Raises UsageError at one that foveate did not write so."""
    for log in logs:
        for line in read_lines(log):
            try:
                shape.model_validate(line)
                if shape is Event and line["event"] in OBJECT_EVENTS:
                    ObjectEvent.model_validate(line)
            except ValidationError as error:
                fault = error.errors()[0]
                where = ".".join(map(str, fault["loc"])) or "line"
                raise UsageError(
                    f"{log} is damaged ({where}: {fault['msg']}). Mend or delete the line that holds {line!s:.100}"
                ) from None
            yield line


def later(utc: str, seconds: float) -> str:
    return utc_text(datetime.fromisoformat(utc).timestamp() + seconds)
