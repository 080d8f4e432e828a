"""`foveate review`: go through a run's finds in the browser. It needs no Ray and no model."""

import os
import signal
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from foveate.cli.run import SearchArea
from foveate.errors import UsageError

PAUSE_S = 1.0
PAUSE_FACTOR = 4
"""Rewriting a large run's exports is slow. Pausing this many times as long after it keeps the page responsive."""


def review(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder, with all the runs that went into it.")],
    serve: Annotated[
        str | None,
        typer.Option(
            metavar="[HOST:]PORT",
            show_default="a port on this machine, the same each time",
            help="Where to listen. Other machines need a token: FOVEATE_TOKEN, or a generated one that is printed.",
        ),
    ] = None,
    search_area: SearchArea = None,
) -> None:
    """Confirm or dismiss a run's finds. Verdicts are saved at once, and the exports are updated."""
    from foveate.pages.review import Review

    with closing(Review(folder, serve, os.environ.get("FOVEATE_TOKEN"), search_area)) as server:
        folder, told = server.results.folder, list[str]()

        def publish() -> bool:
            """Update the exports, and print any new problem. Returns whether they were written."""
            nonlocal told
            written = False
            try:
                server.results.publish()
                server.results.publish_an_earlier_part()
                written, troubles = True, server.results.damage()
            except OSError as error:
                troubles = [f"Can't update the exports in {folder}: {error.strerror}. Verdicts are still saved."]
            except UsageError as error:
                troubles = [str(error)]
            for trouble in troubles:
                if trouble not in told:
                    typer.echo(trouble, err=True)
            told = troubles
            return written

        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            typer.echo(f"Review {folder} at {server.url}  (Ctrl-C stops)")
            if server.notice:
                typer.echo(server.notice, err=True)
            typer.echo(f"The exports, such as {folder / 'finds.kml'}, are updated as you review.")
            took_s = PAUSE_S  # The page opens first.
            while True:
                time.sleep(max(PAUSE_S, PAUSE_FACTOR * took_s))
                began_s = time.monotonic()
                publish()
                took_s = time.monotonic() - began_s
    if not publish():
        raise typer.Exit(1)
