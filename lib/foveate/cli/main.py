"""The command line."""

import gc
import io
import os
import signal
import sys
from typing import Annotated

from foveate.errors import GraphError, UsageError
from foveate.sources.address import printable

INTERRUPTED = 130
"""Typer's exit status for Ctrl-C. foveate exits with 0 instead, as the user asked for the stop."""


def main() -> None:
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr does, for a name that the terminal can't show
    gc.set_threshold(20_000)  # At Python's 700, imports and records keep the collector busy for nothing.
    try:
        _dispatch()
    except KeyboardInterrupt:
        pass
    except SystemExit as ending:
        if ending.code != INTERRUPTED:
            raise
    except (UsageError, GraphError) as error:
        print("foveate:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)


def _dispatch() -> None:
    """Run the chosen command. The imports are slow, so they are made here, where Ctrl-C is already handled."""
    from importlib.metadata import version

    import typer

    from foveate.cli.check import check
    from foveate.cli.discover import discover
    from foveate.cli.evaluate import evaluate
    from foveate.cli.history import history
    from foveate.cli.review import review
    from foveate.cli.run import demo, run
    from foveate.cli.saliency import saliency
    from foveate.machine import ONE_THREAD

    app = typer.Typer(
        help="Detect and track objects in many cameras, running the detector only where it is needed.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # they would show local variables, and so passwords
        rich_markup_mode=None,
    )

    def show_version(asked: bool) -> None:
        if asked:
            print("foveate", version("foveate"))
            raise typer.Exit

    @app.callback()
    def before_any_command(
        context: typer.Context,
        _: Annotated[bool, typer.Option("--version", callback=show_version, help="Show the version and exit.")] = False,
    ) -> None:
        if context.invoked_subcommand in ("run", "demo", "eval"):  # NumPy and OpenCV read these when they are imported.
            os.environ.update(ONE_THREAD | os.environ)

    for command in demo, run, check, discover, saliency, review, history:
        app.command()(command)
    app.command("eval")(evaluate)
    app()
