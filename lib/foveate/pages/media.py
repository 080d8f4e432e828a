"""Serves a run's pictures and clips, so that an alert can link to them."""

import asyncio
import re
import time
from collections import OrderedDict
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route

from foveate.report import Event
from foveate.sinks.run import Run
from foveate.sinks.sink import FILE_FIELDS
from foveate.store import folder as disk

OUT = "out/"
"""What the addresses of the other runs' files start with."""
WRITING_S = 10.0
"""How long a file may take to reach the disk once it could be made."""
MOST_AWAITED = 10_000
_IN_PERIOD = re.compile(r"\w+/\d{8}T[\d.]+Z/")


class Media:
    """A request for a file that an event has named, but that is not written yet, waits for it."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._due_s: OrderedDict[str, float] = OrderedDict()
        self.routes = [Route(f"/{kind}/{{name:path}}", self._file) for kind in (*disk.MEDIA, OUT.strip("/"))]

    def expect(self, event: Event) -> None:
        """Call it before the event is sent anywhere."""
        later_s = event.clip_s[1] - event.fields["time"] if event.clip_s else 0
        for field in event.fields.keys() & FILE_FIELDS:
            self._due_s[event.fields[field]] = time.monotonic() + WRITING_S + later_s * (field == "clip")
        while len(self._due_s) > MOST_AWAITED:
            self._due_s.popitem(last=False)

    async def _file(self, request: Request) -> Response:
        name = request.scope["path"].removeprefix("/")
        while True:
            due_s = self._due_s.get(name, 0)
            if path := await asyncio.to_thread(self._find, name, earlier=not due_s):
                return FileResponse(path)
            if time.monotonic() > due_s:
                break
            await asyncio.sleep(0.1)
        return PlainTextResponse("There is no such file. It may have been deleted under a retention limit.", 404)

    def _find(self, name: str, earlier: bool) -> Path | None:
        """A live run's paths hold their date, so an old link names one file among all the runs in `out`."""
        root, folders = self._run.claim.database.root, [self._run.claim.folder]
        if name.startswith(OUT):
            return disk.media_file(root, name.removeprefix(OUT))
        if earlier and _IN_PERIOD.match(name):
            folders += [root, *root.glob(disk.DATED)]
        return next(filter(None, (disk.media_file(folder, name) for folder in folders)), None)
