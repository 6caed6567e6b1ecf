"""Delete stored sources and artifacts that no experiment refers to.

Usage:
  seml-like [<collection>] clean-db [options]

It reads every document of the database. Files from the last hour stay, and so do files that no experiment stored.
With a collection, which may be gone, only the files that were stored under its name are candidates.

Options:
  {yes}
  {json}

Example:
  seml-like clean-db
"""

from seml_like.cli.output import confirm, print_json, say
from seml_like.cli.parsing.arguments import Arguments
from seml_like.cli.session import Session
from seml_like.store.connection.connect import connect
from seml_like.store.orphans import delete_orphans, find_orphans, uploaded_for
from seml_like.util.text import counted, human_bytes


def run(args: Arguments, session: Session) -> None:
    database = connect(session.settings)
    orphans = find_orphans(database, uploaded_for(session.collection_name) if session.collection_name else {})
    deleted = 0
    if orphans.sizes:
        size = human_bytes(sum(orphans.sizes.values()))
        confirm(f"Delete {counted(len(orphans.sizes), 'unused file')} ({size})?", args["--yes"])
        deleted = delete_orphans(database, orphans)
    if args["--json"]:
        print_json({"deleted": deleted})
    else:
        say(f"Deleted {counted(deleted, 'unused file')}." if orphans.sizes else "No unused files.")
