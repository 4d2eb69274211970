"""The pages of forums and threads."""

from typing import Any

from flask import Blueprint, render_template

from tallyboard.client.client import Client
from tallyboard.tools.console.acting import Outcome, action, filled, text
from tallyboard.tools.console.context import asked, board, console, paging

pages = Blueprint("talk", __name__)

POSTS_SHOWN = 200


@pages.get("/forums")
def forums() -> str:
    chosen: dict[str, Any] = {"sort": "activity", **asked("forum", "sort")}
    return render_template(
        "forums.html",
        forums=board().list_forums(limit=100).items[::-1],
        forum=chosen.get("forum"),
        threads=board().list_threads(**chosen, **paging()),
    )


@pages.get("/threads/<thread>")
def thread(thread: str) -> str:
    posts = board().list_posts(thread=thread, limit=POSTS_SHOWN, **asked("cursor"))
    return render_template("thread.html", thread=board().get_thread(thread=thread), posts=posts)


@action
def reply(client: Client, thread: str) -> Outcome:
    post = client.add_post(thread=thread, body=text("body")).post
    console().person.mark_seen(thread)
    return Outcome(f"Posted, to {', '.join(post.to)}." if post.to else "Posted.")


@action
def start_thread(client: Client, _: str) -> Outcome:
    started = client.start_thread(title=text("title"), body=text("body"), **filled("forum"))
    return Outcome("Posted.", f"/threads/{started.thread.number}")


@action
def mark_seen(_: Client, thread: str) -> Outcome:
    console().person.mark_seen(thread)
    return Outcome("Marked as read.")
