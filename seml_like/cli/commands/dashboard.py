"""Serve a live page with the states, curves and output of all collections, to you alone.

It prints the address that logs your browser in, and the `ssh -L` line that leads to it. Ctrl-C ends it.

Usage:
  seml-like dashboard [options]

Options:
  --port=<number>               Listen on this port of 127.0.0.1. Default: a free one.
  --socket=<path>               Listen on a Unix socket instead, in a folder that only you can enter.
  --allow-changes               Offer cancel, retry and tags. Default: read-only.
  --interval=<seconds>          The shortest pause between two questions to the scheduler [default: 30].
  {json}

Example:
  seml-like dashboard --port 8765
"""

import json
from contextlib import suppress
from pathlib import Path

from seml_like.api.dashboard import dashboard_app
from seml_like.cli.output import say, show
from seml_like.cli.parsing.arguments import Arguments
from seml_like.cli.session import Session
from seml_like.dashboard.guard import new_token
from seml_like.dashboard.serving import create_server, listen_on_port, listen_on_socket
from seml_like.model.errors import UsageError
from seml_like.store.collections import open_collection
from seml_like.store.connection.connect import connect


def run(args: Arguments, session: Session) -> None:
    port, path, interval = args["--port"], args["--socket"], args.seconds("--interval")
    if port is not None and path is not None:
        raise UsageError("The dashboard listens in one place; drop --port or --socket.")
    if port is not None and not port.isdecimal():
        raise UsageError(f"--port needs a number, such as 8765, not '{port}'.")
    assert interval is not None
    database = connect(session.settings)  # a database that cannot be reached is named now, and not on the page
    if session.collection_name:
        open_collection(database, session.collection_name)
    token = new_token()
    app = dashboard_app(session.settings, token, allow_changes=args["--allow-changes"], interval=interval)
    with listen_on_port(int(port or 0)) if path is None else listen_on_socket(Path(path).expanduser()) as listener:
        url = listener.url(token, session.collection_name)
        if not session.is_remote:  # that opens its own tunnel
            say(f"From your own computer, first run:\n  {listener.ssh_line()}")
        if args["--json"]:
            # On one line, so that a program can read it while the server goes on.
            show(json.dumps({"url": url, "token": token}))
        else:
            say("Then open this address. Whoever has it gets in, until Ctrl-C ends the dashboard.")
            show(f"  {url}")
        with suppress(KeyboardInterrupt):
            create_server(app).run([listener.socket])
