"""Whatever holds a parent back holds its children too."""

from tallyboard.board.tasks.fields import MAX_DEPENDENCIES
from tallyboard.fleet.backlogs.backlog import Backlog, Issue

UNFINISHED = ("open", "parked")


def _ancestors(backlog: Backlog, issue: Issue) -> list[Issue]:
    found = {issue.id: issue}
    while issue.parents and (parent := backlog.issues.get(issue.parents[0])):
        if parent.id in found:
            break
        found[parent.id] = issue = parent
    return list(found.values())[1:]


def inherit(backlog: Backlog) -> None:
    above = {name: _ancestors(backlog, issue) for name, issue in backlog.issues.items()}
    own = {x.id: (x.state, x.not_before, list(x.depends_on)) for x in backlog.issues.values()}
    for issue in (each for each in backlog.issues.values() if each.state in UNFINISHED):
        for ancestor in above[issue.id]:
            state, not_before, blockers = own[ancestor.id]
            if state not in UNFINISHED:
                break
            if state == "parked":
                issue.park(f"it is under {backlog.called(ancestor.id)}, which is not ready")
            issue.not_before = max(issue.not_before or 0, not_before or 0) or None
            # A parent often lists its own children as blockers.
            outside = (x for x in blockers if all(a is not ancestor for a in above.get(x, [])))
            issue.depends_on += [x for x in outside if x not in (issue.id, *issue.depends_on)]
        del issue.depends_on[MAX_DEPENDENCIES:]
