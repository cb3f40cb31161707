"""The command line. Commands import what they need when they run, so that --help is instant."""

import io
import logging
import os
import sys

import typer

from crossfix.cli import (
    agreement,
    archive,
    demo,
    evaluate,
    explain,
    gallery,
    locate,
    report,
    review,
    serve,
    train,
    triage,
)
from crossfix.cli.display import Messages
from crossfix.cli.lists import ListsCommand
from crossfix.cli.stopping import stopping_cleanly
from crossfix.errors import CrossfixError

app = typer.Typer(
    help="Find where a disaster photo was taken, by matching it against street and aerial imagery.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command()(locate.locate)
app.command()(triage.triage)
app.command()(evaluate.evaluate)
app.command()(train.train)
app.command()(explain.explain)
app.command()(explain.audit)
app.command()(agreement.agreement)
app.command(cls=ListsCommand)(report.report)
app.command()(serve.serve)
app.add_typer(gallery.app, name="gallery")
app.add_typer(archive.app, name="archive")
app.add_typer(review.app, name="review")


def main() -> None:
    log = logging.getLogger("crossfix")
    log.handlers, log.propagate = [Messages()], False
    log.setLevel(logging.INFO)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        sys.stdout.reconfigure(errors="replace")  # A caption can hold what a terminal cannot show.
    try:
        with stopping_cleanly():
            app(prog_name="crossfix")
    except CrossfixError as error:
        log.error("Error: %s", error)
        sys.exit(1)
    except OSError as error:
        log.error("Error: %s. Check the path, its permissions and the free space.", error)
        sys.exit(1)
