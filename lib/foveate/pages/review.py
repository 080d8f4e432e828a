"""The server behind `foveate review`. It reads only the run folder, so it works beside the run or long after it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from foveate.errors import UsageError
from foveate.exports import maps
from foveate.pages.html import page
from foveate.pages.server import Server, json_body, json_response
from foveate.store import folder as disk
from foveate.store import verdicts
from foveate.store.recovery import end_open_visits
from foveate.store.results import Results
from foveate.store.summary import VERSION

CHANGE: TypeAdapter[Any] = TypeAdapter(
    verdicts.VerdictChange | verdicts.NoteChange | verdicts.SplitChange | verdicts.UndoChange
)


class Review:
    def __init__(self, folder: Path, address: str, token: str | None = None) -> None:
        self.results, self._folder = Results(folder), folder.resolve()
        self._run = _checked_start(self.results)
        end_open_visits(folder)
        self.results.shown()  # Read before the address is shown, so that the page opens at once.
        routes = [
            Route("/", _explained(self._page)),
            Route("/api/review", _explained(self._news)),
            Route("/api/verdict", self._save, methods=["POST"]),
            Route("/exports/{name}", _explained(self._export)),
            Route(f"/{disk.PICTURES}/{{path:path}}", self._picture),
            Route(f"/{disk.CLIPS}/{{path:path}}", self._clip),
        ]
        self._server = Server(routes, address, token)
        self.url = self._server.url

    def close(self) -> None:
        self._server.close()

    def _page(self, _: Request) -> Response:
        # A KML that is downloaded would lose its pictures, so its KMZ is offered.
        offered = [name.replace("finds.kml", maps.KMZ) for name in maps.FINDS]
        offered += maps.GROUND[:2] if (self._folder / disk.GROUND).exists() else ()
        data = {"name": self._folder.name, "longest_note": verdicts.LONGEST_NOTE, "exports": offered}
        return HTMLResponse(page("review", data | self.results.shown()))

    def _news(self, request: Request) -> Response:
        return json_response(self.results.shown(dict(request.query_params)))

    async def _save(self, request: Request) -> Response:
        change = await json_body(request, CHANGE, f"a verdict, or a note of up to {verdicts.LONGEST_NOTE} characters")
        if change.run != self._run:
            return PlainTextResponse("another run is now being reviewed at this address", 409)
        try:
            await run_in_threadpool(verdicts.save, self._folder, change)
            return json_response({})
        except OSError as error:
            return PlainTextResponse(error.strerror or "the verdicts are locked", 507)

    def _export(self, request: Request) -> Response:
        name = request.path_params["name"]
        if name == maps.KMZ:
            archive = maps.kmz(self._folder, self.results.finds(), self.results.unread())
            return Response(archive, media_type="application/vnd.google-earth.kmz")
        if name not in (*maps.FINDS, *maps.GROUND):
            return PlainTextResponse("No such export.", 404)
        try:
            self.results.publish()
        except OSError as error:
            return PlainTextResponse(f"Can't write the exports: {error.strerror}.", 507)
        return _file(disk.file_in(self._folder, name))

    def _picture(self, request: Request) -> Response:
        return _file(disk.picture_file(self._folder, f"{disk.PICTURES}/{request.path_params['path']}"))

    def _clip(self, request: Request) -> Response:
        name = request.path_params["path"]
        return _file(disk.file_in(self._folder / disk.CLIPS, name) if name.endswith(".mp4") else None)


def _file(path: Path | None) -> Response:
    return FileResponse(path) if path else PlainTextResponse("No such file.", 404)


def _explained(answer: Callable[[Request], Response]) -> Callable[[Request], Response]:
    """A folder that is damaged while it is being reviewed gets its message, not a server error."""

    def guarded(request: Request) -> Response:
        try:
            return answer(request)
        except UsageError as error:
            return PlainTextResponse(str(error), 409)

    return guarded


def runs_at(path: Path) -> list[Path]:
    """The run that a file belongs to; or a folder's own run and the later ones inside it, oldest first."""
    if path.is_file():
        return [path.parent]
    own = [path] if (path / disk.SUMMARY).exists() else []
    return own + sorted(summary.parent for summary in path.glob(f"{disk.DATED}/{disk.SUMMARY}")) or [path]


def _checked_start(results: Results) -> str:
    folder = results.folder
    try:
        summary = results.summary()
        version, started, _ = summary["version"], summary["started"], summary["finished"]
    except (OSError, ValueError, TypeError, KeyError):
        inside = sorted(path.parent for path in folder.glob(f"*/{disk.SUMMARY}"))
        advice = f"Give one, such as {inside[-1]}." if inside else "Give the folder that `foveate run` wrote."
        raise UsageError(f"{folder} is not a run: it has no readable {disk.SUMMARY}. {advice}") from None
    if version != VERSION:
        raise UsageError(f"{folder} has records of version {version}, not {VERSION}. Use the foveate that wrote it.")
    try:
        (folder / disk.VERDICTS).open("ab").close()
    except OSError as error:
        raise UsageError(f"Can't save verdicts in {folder}: {error.strerror}. Review a copy of it.") from None
    return str(started)
