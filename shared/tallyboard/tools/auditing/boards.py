"""Verifying a board against what this machine last saw of it."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from tallyboard.client.binding import connection_of
from tallyboard.client.client import Client
from tallyboard.client.keyring import digest, write_private
from tallyboard.core.errors import TallyError
from tallyboard.core.store.locations import describe_database, is_remote
from tallyboard.tools.auditing.sources import BoardSource, DatabaseSource, Source
from tallyboard.tools.auditing.verifying import Depth, Verification, verify


@contextmanager
def source_of(client: Client) -> Iterator[Source]:
    settings = connection_of(client).settings
    if settings.url or is_remote(settings.db):
        yield BoardSource(client)
    else:
        with closing(sqlite3.connect(Path(settings.db).expanduser(), timeout=10)) as database:
            yield DatabaseSource(database)


def remembered_at(client: Client) -> Path:
    settings = connection_of(client).settings
    is_file = not is_remote(settings.db)
    database = (
        str(Path(settings.db).expanduser().resolve()) if is_file else describe_database(settings.db)
    )
    return settings.home / "checkpoints" / f"{digest(settings.url or database)}.json"


def remembered(client: Client) -> dict[str, str]:
    path = remembered_at(client)
    try:
        found = json.loads(path.read_bytes())
        return {name: str(found[name]) for name in ("note", "verifier_key")}
    except FileNotFoundError:
        return {}
    except (ValueError, LookupError, TypeError):
        raise TallyError("CONFLICT", f"{path} is damaged. Verify with --afresh.") from None


def verify_board(
    client: Client,
    depth: Depth,
    key: str | None = None,
    since: Sequence[str] = (),
    afresh: bool = False,
) -> Verification:
    before, refusal = {} if afresh else remembered(client), None
    try:
        own = client.get_checkpoint().verifier_key
        if not connection_of(client).settings.url:  # It was derived here, from the secret.
            key = key or own
    except TallyError as error:
        if error.code != "CONFLICT":
            raise
        refusal = error.message
    earlier = [*since, *([before["note"]] if before else [])]
    with source_of(client) as source:
        outcome = verify(source, depth, key or before.get("verifier_key"), earlier)
    if outcome.ok and refusal:
        return outcome.model_copy(update={"ok": False, "problem": refusal})
    if outcome.ok:
        write_private(
            remembered_at(client), outcome.model_dump_json(include={"note", "verifier_key"})
        )
    return outcome
