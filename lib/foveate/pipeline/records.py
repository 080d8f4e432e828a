"""`foveate.run`: a run as a loop over its records."""

import atexit
import os
import sys
import warnings
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any, Unpack

from foveate.boxes import Size
from foveate.engine.detectors import DetectFunction
from foveate.errors import GraphError, UsageError
from foveate.pipeline.backlog import in_the_background
from foveate.pipeline.plan import make_plan
from foveate.pipeline.session import Session
from foveate.report import Record
from foveate.settings import Camera
from foveate.settings.load import make_settings
from foveate.settings.options import PathLike, RunOptions

Source = PathLike | Mapping[str, Any] | Camera


def run(
    sources: PathLike | Iterable[Source] | Mapping[str, Source],
    *,
    model: PathLike | DetectFunction | None = None,
    input_size: int | Size | None = None,
    **settings: Unpack[RunOptions],
) -> Generator[Record]:
    """Read files or live cameras, and give the records of frames.jsonl as they come. The run folder is written too.

    `sources` is a path or URL, a list of them (each may be "NAME=SOURCE"), a mapping from names to sources or to
    camera settings, or a config file. `model` is an ONNX file, a model's name, or your own function, as for
    `foveate.Engine`. The other keywords are the config's: `classes`, `budget`, `out` and so on.

    Bad usage raises UsageError here, before any work. If a source or output fails, the rest finish first, and then
    GraphError is raised. Leaving the loop stops the run. Files wait for a slow loop; live cameras go on without it.
    """
    _refuse_pictures(sources)
    function = model if callable(model) else None
    plan = make_plan(make_settings(sources, model=None if function else model, **settings), function, input_size)
    # Importing Ray here would change the caller's environment.
    if plan.on_ray and not plan.settings.address and (ray := sys.modules.get("ray")) and ray.is_initialized():
        plan = replace(
            plan, settings=plan.settings.model_copy(update={"address": ray.get_runtime_context().gcs_address})
        )
    return _records(Session(plan))


def _refuse_pictures(sources: Any) -> None:
    entries = sources.values() if isinstance(sources, Mapping) else sources if isinstance(sources, list | tuple) else ()
    if any(hasattr(entry, "__array_interface__") or hasattr(entry, "shape") for entry in (sources, *entries)):
        raise UsageError("foveate.run reads files and streams. For frames that you have as arrays, use foveate.Engine")
    if not isinstance(sources, str | os.PathLike | Iterable):
        raise UsageError(f"A source is a path or a URL, not {sources!r}")


def _records(session: Session) -> Generator[Record]:
    reports = in_the_background(session) if session.plan.live else session.reports()
    atexit.register(reports.close)  # A caller who leaves the loop may still hold this generator.
    try:
        with closing(reports):
            for report in reports:
                _warn(*report.warnings, *session.publisher.problems())
                yield from report.records
    finally:
        atexit.unregister(reports.close)
        _warn(*session.publisher.problems())
    if failures := session.failures():
        raise GraphError("; ".join(failures))


def _warn(*texts: str) -> None:
    for text in texts:
        warnings.warn(text, stacklevel=3)
