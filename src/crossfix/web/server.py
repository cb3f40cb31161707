"""Start the whole app: the database, the web server and the worker."""

import os
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.db import OperationalError
from filelock import FileLock, Timeout
from waitress.server import create_server

from crossfix.errors import CrossfixError
from crossfix.web.jobs import worker
from crossfix.web.options import LOOPBACK, Options, claim_folder, is_data_folder
from crossfix.web.settings import configure
from crossfix.work import log

_THREADS = 8

_say = partial(print, flush=True)


def serve(data: str | Path, **options: Any) -> None:
    """Run the web app until it is interrupted, and print its address. A process can do this once.

    Args:
        data: The data folder, which is made if it does not exist.
        **options: Any of `port`, `host`, `url`, `database`, `tiles`, `tiles_credit`, `judge`,
            `judge_model`, `second_look` and `demo`, which mean the same as in `crossfix serve`.

    Raises:
        CrossfixError: The options do not fit together, or the port, the folder or the database
            cannot be used.
    """
    run(Options(folder=Path(data).absolute(), **options))


def run(options: Options) -> None:
    """Migrate the database, start the worker, and serve until the process is interrupted."""
    _prepare(options)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(options.folder / ".lock", timeout=0))
        except Timeout:
            raise CrossfixError(f"{options.folder} is being served already: stop that.") from None
        server = listen(options)
        _migrate()
        from crossfix.web import demo
        from crossfix.web.accounts import people

        if options.demo:
            demo.fill(options.folder)
        check_database(options)
        worker.start(options)
        address = _address(options, server.effective_port)
        _say(f"crossfix is at {address}/, with its data in {options.folder}. Ctrl+C stops it.")
        if link := people.setup_link():
            _say(f"Set up the first admin with this link, which works once: {address}{link}")
        server.run()


def password_link(options: Options, name: str) -> str:
    """Return a link that lets a user choose a new password. The server may be running."""
    if not is_data_folder(options.folder):
        raise CrossfixError(f"{options.folder} is not a data folder: name the one that you serve.")
    _prepare(options)
    _migrate()
    from crossfix.web.accounts import people

    return _address(options, options.port) + people.recovery_link(name)


def listen(options: Options) -> Any:
    """Open the port, and return the waitress server that is ready to run on it."""
    from crossfix.web.workflow.intake import MAX_BYTES

    behind_tls: dict[str, Any] = {
        "url_scheme": "https",
        "trusted_proxy": LOOPBACK[0],
        "trusted_proxy_headers": "x-forwarded-for",
    }
    if options.host not in LOOPBACK and not options.secure:
        log.warning("Passwords and photos cross the network unencrypted: put TLS in front.")
    try:
        return create_server(
            get_wsgi_application(),
            host=LOOPBACK[0] if options.host == "localhost" else options.host,
            port=options.port,
            threads=_THREADS,
            connection_limit=500,
            asyncore_use_poll=True,
            max_request_body_size=MAX_BYTES + 10**6,
            ident="crossfix",
            **(behind_tls if options.secure else {}),
        )
    except (OSError, ValueError) as error:
        raise CrossfixError(
            f"Cannot listen on {options.host}, port {options.port} ({error}): choose another "
            "--port or --host."
        ) from None


def check_database(options: Options) -> None:
    """Refuse an empty database for a folder with photos, which would split the records in two."""
    from crossfix.web.models import Activation

    if any(options.folder.glob("photos/*")) and not Activation.objects.exists():
        raise CrossfixError(
            f"{options.folder} holds photos, but this database is empty: use the --database or "
            "CROSSFIX_DATABASE_URL that it was served with, if any, or restore a backup."
        )


def _prepare(options: Options) -> None:
    options.check()
    os.umask(0o077)
    claim_folder(options.folder, demo=options.demo)
    configure(options)


def _migrate() -> None:
    try:
        call_command("migrate", verbosity=0, interactive=False)
    except OperationalError as error:
        cause = str(error).splitlines()[0]
        raise CrossfixError(f"The database cannot be used ({cause}): check it.") from None


def _address(options: Options, port: int) -> str:
    host = f"[{options.host}]" if ":" in options.host else options.host
    return options.url or f"http://{host}:{port}"
