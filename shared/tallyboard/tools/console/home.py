"""Home: what needs a human, and then what is going on."""

from flask import Blueprint, render_template, request

from tallyboard.tools.console.context import asked, board, is_operator

pages = Blueprint("home", __name__)

SHOWN = 5
FEED = 25
CURSOR_FIELDS = ("cursor", "actor", "task")


@pages.get("/")
def home() -> str:
    client = board()
    gates = client.list_gates(limit=SHOWN)
    return render_template(
        "home.html",
        overview=client.get_overview(),
        gates=gates,
        to_review=client.list_tasks(to_review=True, limit=SHOWN),
        failed=client.list_tasks(status="failed", limit=SHOWN),
        notes=client.list_notes(answered=False, limit=SHOWN) if is_operator() else None,
        conflicts=client.list_conflicts(limit=SHOWN),
        stories=client.list_stories(limit=SHOWN),
        claims=client.list_claims(limit=SHOWN),
        changes=client.list_changes(limit=FEED),
    )


@pages.get("/feed")
def feed() -> str:
    """The script asks for only the items. Without it, this is a page of older ones."""
    filters = asked(*CURSOR_FIELDS)
    changes = board().list_changes(limit=FEED, after=request.args.get("after", 0, int), **filters)
    template = "feed_items.html" if "bare" in request.args else "feed.html"
    return render_template(template, changes=changes, filters=filters)


@pages.get("/inbox")
def inbox() -> str:
    return render_template("inbox.html", notes=board().list_notes(limit=FEED, **asked("cursor")))


@pages.get("/conflicts")
def conflicts() -> str:
    found = board().list_conflicts(limit=FEED, **asked("cursor"))
    return render_template("conflicts.html", conflicts=found)
