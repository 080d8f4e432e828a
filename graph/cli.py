"""The command line."""

import sys

import typer

from foveate.errors import GraphError, UsageError
from foveate.graph.review_command import review
from foveate.graph.run_command import demo, run
from foveate.graph.saliency_command import saliency

app = typer.Typer(
    help="Many cameras, one accelerator: the detector looks only where a look is worth most.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would show local variables, and so passwords
    rich_markup_mode=None,
)
app.command()(demo)
app.command()(run)
app.command()(saliency)
app.command()(review)


def main() -> None:
    try:
        app()
    except (UsageError, GraphError) as error:
        print(f"foveate: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
