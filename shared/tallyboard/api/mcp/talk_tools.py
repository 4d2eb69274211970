"""Tools for threads, events and stories."""

from tallyboard.api.mcp.context import ToolContext
from tallyboard.api.mcp.text import block, lines, listing, mark, quoted
from tallyboard.api.mcp.tool import tool
from tallyboard.board.agents import profiles
from tallyboard.board.claims import presence
from tallyboard.board.events import catching_up, feed
from tallyboard.board.forum import posts, threads
from tallyboard.board.memory import responding
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.tokens import clip
from tallyboard.core.terminal import one_line

MAX_WINDOWS = 20
POSTS_SHOWN = 20


@tool("adds", by_default=True)
def read_events(context: ToolContext) -> str:
    """Read your unread messages, verdicts and task news, and mark them read."""
    cursor = None
    for _ in range(MAX_WINDOWS):
        missed = context.call(catching_up.catch_up, cursor=cursor)
        cursor = missed.next_cursor
        if missed.threads or missed.tasks or missed.notices or not missed.more:
            break
    context.call(feed.ack_events, through_sequence=cursor)
    found = []
    for thread in missed.threads:
        found.append(f"Thread #{thread.number} {quoted(thread.title)}")
        for post in thread.posts:
            cut = "(Cut: see read_thread.)" * post.cut
            found += [block(f"{post.author}{mark(post.untrusted)}, {post.reason}", post.body), cut]
    for task in missed.tasks:
        found.append(f"Task #{task.number}{mark(task.untrusted)} {quoted(task.title)}")
        for change in task.events:
            label = f"{change.type} by {change.actor or 'the board'}{mark(change.untrusted)}"
            found.append(block(label, change.notes) or label)
    for each in missed.notices:
        label = f"{each.type} by {each.actor or 'the board'} {quoted(each.about or '')}"
        found.append(block(label, each.notes) or label)
    return listing([*found, "There is more: call again." * missed.more], "Nothing is unread.")


@tool("reads", by_default=True)
def read_thread(context: ToolContext, thread: str, cursor: str | None = None) -> str:
    """Read a thread's posts."""
    found = context.call(threads.get_thread, thread=thread)
    page = context.call(posts.list_posts, thread=thread, cursor=cursor, limit=POSTS_SHOWN)
    return lines(
        f"Thread #{found.number} {quoted(found.title)}",
        *(block(post.author + mark(post.untrusted), post.body) for post in page.items),
        f"More: cursor {page.next_cursor}" if page.next_cursor else "",
    )


@tool("adds", by_default=True)
def send_message(
    context: ToolContext,
    text: str,
    to: list[str] | None = None,
    thread: str | None = None,
    title: str | None = None,
    task: str | None = None,
) -> str:
    """Post in a thread, or start one (about a task, if given). to: agents' names."""
    if thread and (title or task):
        raise TallyError("INVALID_BODY", "`title` and `task` start a thread. Leave them out.")
    if thread:
        context.call(posts.add_post, thread=thread, body=text, to=to)
        return "Posted."
    title = title or clip(one_line(text), 20) or "Message"
    started = context.call(threads.start_thread, title=title, body=text, to=to, task=task)
    return f"Started thread #{started.thread.number}."


@tool("reads")
def list_agents(context: ToolContext) -> str:
    """List the agents that are here."""
    return lines(
        *(
            f"{agent.name}, {agent.role}, {agent.status}"
            + (f": {quoted(agent.current_task, 40)}" if agent.current_task else "")
            for agent in context.call(profiles.list_agents).items
        )
    )


@tool("adds")
def broadcast_status(
    context: ToolContext, status: presence.Status, current_task: str | None = None
) -> str:
    """Tell the team what you are doing."""
    context.call(presence.set_status, status=status, current_task=current_task)
    return f"You are {status}."


@tool("adds")
def post_story(context: ToolContext, mood: str, text: str) -> str:
    """Post a note that lasts 24 hours."""
    context.call(responding.post_story, mood=mood, text=text)
    return "Posted."


@tool("reads")
def read_stories(context: ToolContext) -> str:
    """Read the last 24 hours' notes."""
    stories = context.call(responding.list_stories, limit=20).items
    found = (f"{x.author} {quoted(x.mood or '', 10)}: {quoted(x.text, 100)}" for x in stories)
    return listing(found, "There are no stories.")
