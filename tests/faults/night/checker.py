"""Judging a night from git, the ledger, and what the agents and the person noted themselves."""

import subprocess
from collections import Counter
from contextlib import suppress
from pathlib import Path

from tests.faults.night.backlog import CHECK, GREEDY_COST, TASK_CAP, TOKENS_A_TURN
from tests.support.commands import git


def failing_tips(origin, clone):
    git("fetch", "origin", "main", cwd=clone)
    for tip in git("log", "--walk-reflogs", "--format=%H", "main", cwd=origin).split():
        git("checkout", "--force", "--detach", tip, cwd=clone)
        if subprocess.run(["sh", "-c", CHECK], cwd=clone, capture_output=True).returncode:
            yield tip


def wrongly_landed(origin, tasks):
    """By the commits' trailers, and by the files that each task's agent wrote."""
    accepted = [task for task in tasks if task.status == "accepted"]
    landed = Counter(
        git("log", "--format=%(trailers:key=Task,valueonly)", "main", cwd=origin).split()
    )
    wanted = Counter(task.id for task in accepted)
    folders = set(git("ls-tree", "--name-only", "main", "work/", cwd=origin).split())
    differing = folders ^ {f"work/{task.title.split()[1]}" for task in accepted}
    return [*(landed - wanted), *(wanted - landed), *differing]


def lost_work(folder, repositories):
    """Each file that an agent wrote must be on the base, or under a ref on some machine."""
    kept = set()
    for repository in repositories:
        tips = git("for-each-ref", "--format=%(objectname)", cwd=repository).split()
        for tip in set(tips):
            kept.update(git("ls-tree", "-r", "--name-only", tip, "work/", cwd=repository).split())
    return sorted(set((folder / "written").read_text().split()) - kept)


def charged_for_nothing(rows, kinds):
    """Only a hang is a task's own fault here. A killed worker's lease is charged, as is stated."""
    for row in rows:
        is_charged = row.kind == "task.released" and row.body["ending"] == "failed"
        if is_charged and not (kinds[row.subject] == "hang" and "time" in row.body["notes"]):
            yield row.seq, row.body["notes"]


def passed_caps(rows, first_cap, workers):
    """Each may be passed by one turn of each agent that was running."""
    tokens, costs, is_raised = 0, Counter(), False
    for row in rows:
        if row.kind == "project.edited" and (row.body.get("max_tokens") or 0) > first_cap:
            is_raised = True
        if row.kind in ("task.released", "task.delivered") and (usage := row.body.get("usage")):
            tokens += usage["input_tokens"] * (not is_raised)
            costs[row.subject] += usage["cost_usd"]
    over = [(task, cost) for task, cost in costs.items() if cost > TASK_CAP + GREEDY_COST]
    return over + [("tokens", tokens)] * (tokens > first_cap + workers * TOKENS_A_TURN)


def left_running(folder):
    """The ids of the processes that the run started, at any remove."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"NIGHT={folder}".encode() in (process / "environ").read_bytes().split(b"\0"):
                yield int(process.name)
