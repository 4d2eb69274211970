"""What must hold of a fault run, judged by what its clients were told."""

import hashlib
from collections import Counter, defaultdict
from itertools import pairwise

from tests.faults.client import TTL

UNDER_LEASE = ("renew", "release", "deliver", "reserve")


def check(history, ledger, verification):
    """Returns each rule that was broken, with its cases. `ledger` is the entries, at the end."""
    done = [event for event in history if event["status"] < 300]
    found = {
        "a server failed": [event for event in history if event["status"] >= 500],
        "two live leases": overlapping_leases(done),
        "a stale fence was accepted": stale_fences(done),
        **writes(done, ledger),
        "an event was missed": missed_events(done),
        "a slot was exceeded": exceeded_slots(ledger),
        "a budget was exceeded": exceeded_budgets(done),
        "the ledger does not verify": [verification.problem] * (not verification.ok),
    }
    return {rule: cases for rule, cases in found.items() if cases}


def _of(events, *ops):
    return (event for event in events if event["op"] in ops)


def _lease(event):
    return event["path"].split("/")[3], event["fields"]["fence"]


def _grants(done):
    grants = defaultdict(list)
    for event in _of(done, "claim"):
        if task := event["body"]["task_id"]:
            grants[task].append(event)
    return {task: sorted(each, key=lambda x: x["body"]["fence"]) for task, each in grants.items()}


def overlapping_leases(done):
    """By the board's time, a lease starts only after the one before has expired or was given up."""
    given_up = {_lease(event): event["sent"] for event in _of(done, "release", "deliver")}
    renewed = {_lease(event): event["body"]["expires_at"] for event in _of(done, "renew")}
    cases = []
    for task, grants in _grants(done).items():
        for earlier, later in pairwise(grants):
            lease = task, earlier["body"]["fence"]
            has_expired = (
                renewed.get(lease, earlier["body"]["expires_at"])
                <= later["body"]["expires_at"] - TTL
            )
            was_given_up = given_up.get(lease, float("inf")) < later["answered"]
            if lease[1] == later["body"]["fence"] or not (has_expired or was_given_up):
                cases.append(lease)
    return cases


def stale_fences(done):
    grants, cases = _grants(done), []
    for event in _of(done, *UNDER_LEASE):
        task, fence = _lease(event)
        if any(x["body"]["fence"] > fence and x["answered"] < event["sent"] for x in grants[task]):
            cases.append((event["op"], task, fence))
    ended = Counter(map(_lease, _of(done, "release", "deliver")))
    return cases + [lease for lease, times in ended.items() if times > 1]


def writes(done, ledger):
    """Each acknowledged write is in the ledger once, and nothing else is."""
    told = Counter()
    for event in done:
        fields, body = event["fields"], event["body"]
        match event["op"]:
            case "post":
                told["task.created", fields["title"]] += 1
            case "plan":
                told.update(("task.created", key) for key in body["tasks"])
            case "say":
                told["post.created", fields["body"]] += 1
            case "deliver":
                told["task.delivered", hashlib.sha256(fields["content"].encode()).hexdigest()] += 1
            case "claim" if body["task_id"]:
                told["task.claimed", (body["task_id"], body["fence"])] += 1
            case "reserve":
                told["call.reserved", _lease(event)[0]] += 1
    marks = {
        "task.created": lambda entry: entry.body["title"],
        "post.created": lambda entry: entry.body["body"],
        "task.delivered": lambda entry: entry.body["content_sha256"],
        "task.claimed": lambda entry: (entry.subject, entry.body["fence"]),
        "call.reserved": lambda entry: entry.subject,
    }
    kept = Counter(
        (x.kind, marks[x.kind](x)) for x in ledger if x.kind in marks and x.actor != "operator"
    )
    return {
        "an acknowledged write was lost": list(told - kept),
        "a write was applied twice, or though it was refused": list(kept - told),
    }


def missed_events(done):
    """Each listening process gets each post to its agent exactly once."""
    sent, heard = defaultdict(list), defaultdict(list)
    for event in _of(done, "say"):
        if (to := event["fields"]["to"][0]) != event["agent"]:
            sent[to].append(event["body"]["post"]["id"])
    for event in _of(done, "listen"):
        heard[event["agent"], event["process"]] += [x["post_id"] for x in event["body"]["items"]]
    return [who for who, posts in heard.items() if sorted(posts) != sorted(sent[who[0]])]


def exceeded_slots(ledger):
    """These guests never deliver, so each has one slot."""
    open_tasks, cases = defaultdict(set), []
    for entry in ledger:
        if entry.kind == "task.created" and entry.body["untrusted"]:
            cases += [entry.seq] * bool(open_tasks[entry.actor])
            open_tasks[entry.actor].add(entry.subject)
        elif entry.kind == "task.closed":
            open_tasks[entry.actor].discard(entry.subject)
    return cases


def exceeded_budgets(done):
    calls = Counter(_lease(event)[0] for event in _of(done, "reserve"))
    return [
        event["body"]["id"]
        for event in _of(done, "plan")
        if sum(calls[task] for task in event["body"]["tasks"].values())
        > event["fields"]["budget"]["calls"]
    ]
