"""The `serve` command."""

from pathlib import Path
from typing import Annotated

import typer

from crossfix.cli.options import JudgeModelOption


def _text(metavar: str, meaning: str, envvar: str | None = None) -> object:
    return typer.Option(metavar=metavar, help=meaning, envvar=envvar, show_default=False)


def serve(
    folder: Annotated[
        Path | None,
        typer.Argument(
            metavar="DATA_DIR",
            help="Where everything is kept. Default: crossfix-data, or crossfix-demo-data.",
        ),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    demo: Annotated[
        bool, typer.Option("--demo", help="Open a filled activation in a synthetic town.")
    ] = False,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    url: Annotated[str, _text("ADDRESS", "What people type, such as https://example.org.")] = "",
    database: Annotated[
        str, _text("ADDRESS", "A PostgreSQL URL. Default: SQLite.", "CROSSFIX_DATABASE_URL")
    ] = "",
    tiles: Annotated[
        str, _text("ADDRESS", "A base map's {z}/{x}/{y} URL. Its server learns where people look.")
    ] = "",
    tiles_credit: Annotated[str, _text("TEXT", "The credit that the base map asks for.")] = "",
    judge: Annotated[
        str, _text("URL_OR_MODEL", "Add this model's evidence to photos that need review.")
    ] = "",
    judge_model: JudgeModelOption = None,
    second_look: Annotated[
        bool | None,
        typer.Option(
            help="Search doubtful photos again with a larger model, a 1.2 GB download. "
            "Default: on, except in the demo."
        ),
    ] = None,
    reset_password: Annotated[
        str, _text("NAME", "Print a link at which this user can set a password, and exit.")
    ] = "",
) -> None:
    """Run activations in the browser: upload, triage, locate, vet and publish."""
    from crossfix.web import server
    from crossfix.web.options import Options

    options = Options(
        folder=(folder or Path("crossfix-demo-data" if demo else "crossfix-data")).absolute(),
        host=host,
        port=port,
        url=url.rstrip("/"),
        database=database,
        tiles=tiles,
        tiles_credit=tiles_credit,
        judge=judge,
        judge_model=judge_model or "",
        demo=demo,
    )
    if second_look is not None:
        options = options.model_copy(update={"second_look": second_look})
    if reset_password:
        print(server.password_link(options, reset_password))
    else:
        server.run(options)
