"""The pages of the ledger."""

import json
import time

from flask import Blueprint, current_app, render_template, request

from tallyboard.board.upkeep.overview import Described
from tallyboard.client.client import Client
from tallyboard.core.errors import TallyError
from tallyboard.tools.auditing.boards import verify_board
from tallyboard.tools.console.acting import Outcome, action
from tallyboard.tools.console.context import asked, board, paging

pages = Blueprint("history", __name__)


@pages.get("/ledger")
def ledger() -> str:
    client, checkpoint, problem = board(), None, None
    try:
        checkpoint = client.get_checkpoint()
    except TallyError as error:
        if error.code != "CONFLICT":
            raise
        problem = error.message
    entries = client.list_ledger(newest_first=True, seal=False, **asked("subject"), **paging())
    rows = entries.items
    return render_template(
        "ledger.html",
        subjects=_subjects(rows[0].seq, 1 if asked("subject") else len(rows)) if rows else {},
        checkpoint=checkpoint,
        problem=problem,
        verified=current_app.config.get("VERIFIED"),
        entries=entries,
    )


@pages.get("/ledger/<int:seq>")
def entry(seq: int) -> str:
    found = board().get_ledger_entry(seq=seq, seal=False)
    body = None if found.body is None else json.dumps(found.body, indent=2, ensure_ascii=False)
    causes = board().get_causes(seq=seq).items
    shown = {"entry": found, "body": body, "causes": causes, "subjects": _subjects(seq, 1)}
    return render_template("ledger_entry.html", **shown)


def _subjects(last: int, count: int) -> dict[str, Described]:
    """What some rows are about, by subject."""
    changes = board().list_changes(cursor=str(last + 1), limit=count).items
    return {each.subject: each for each in changes}


@action
def verify(_: Client, __: str) -> Outcome:
    outcome = verify_board(board(), "deep" if "deep" in request.form else "bodies")
    current_app.config["VERIFIED"] = int(time.time()), outcome
    return Outcome("It verifies.") if outcome.ok else Outcome("It does not verify.", tone="bad")
