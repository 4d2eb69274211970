"""The pages of the ledger."""

import json

from flask import Blueprint, current_app, render_template

from tallyboard.core.errors import TallyError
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
    return render_template(
        "ledger.html",
        checkpoint=checkpoint,
        problem=problem,
        verified=current_app.config.get("VERIFIED"),
        entries=client.list_ledger(newest_first=True, seal=False, **asked("subject"), **paging()),
    )


@pages.get("/ledger/<int:seq>")
def entry(seq: int) -> str:
    found = board().get_ledger_entry(seq=seq, seal=False)
    body = None if found.body is None else json.dumps(found.body, indent=2, ensure_ascii=False)
    causes = board().get_causes(seq=seq).items
    return render_template("ledger_entry.html", entry=found, body=body, causes=causes)
