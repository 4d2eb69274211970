"""The needs that come from talk and memory: mentions, visitors' notes and conflicts."""

from tallyboard.board.inbox.answering import MAY_ANSWER
from tallyboard.board.memory.conflicts import IS_OPEN
from tallyboard.board.needs.sources import Source

MESSAGES = (
    Source(
        """FROM mention m CROSS JOIN post p ON p.number = m.post
        CROSS JOIN thread h ON h.number = m.thread LEFT JOIN task t ON t.number = h.task
        WHERE m.agent = @agent""",
        "p.number",
        {
            "kind": "'mention'",
            "thread": "h.number",
            "task": "t.number",
            "project": "t.project",
            "title": "h.title",
            "reason": "p.author || ': ' || p.body",
            "since": "p.created_at",
        },
        ("tally thread show {thread}", "tally post {thread} TEXT", "tally thread seen {thread}"),
        is_everywhere=True,
    ),
    Source(
        f"""FROM note n INDEXED BY note_unanswered
        WHERE {MAY_ANSWER.condition} AND n.expires_at > @now
            AND n.reply IS NULL AND n.task IS NULL AND NOT n.probe""",
        "n.number",
        {
            "kind": "'note'",
            "note": "n.number",
            "project": "NULL",
            "title": "'A visitor''s ' || n.kind",
            "reason": "n.text",
            "since": "n.created_at",
            "until": "n.expires_at",
            "untrusted": "true",
        },
        ("tally inbox reply {note} TEXT", "tally inbox promote {note}"),
        is_everywhere=True,
    ),
    Source(
        f"""FROM conflict c INDEXED BY conflict_unresolved CROSS JOIN entry a ON a.number = c.older
        CROSS JOIN entry b ON b.number = c.newer WHERE {IS_OPEN}""",
        "c.number",
        {
            "kind": "'conflict'",
            "conflict": "c.number",
            "project": "a.project",
            "title": "printf('Entries %d and %d disagree', a.number, b.number)",
            "reason": "a.summary || char(10) || b.summary",
            "since": "c.created_at",
        },
        ("tally memory resolve {conflict} --keep ENTRY",),
        is_everywhere=True,
    ),
)
