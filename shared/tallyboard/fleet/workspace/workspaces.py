"""Making workspaces from a base, and finishing those that a dead process left."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tallyboard.board.tasks.models import Delivery, Task
from tallyboard.client.client import Client
from tallyboard.client.git import GitFailed
from tallyboard.core.errors import TallyError
from tallyboard.fleet.faults import MachineFault
from tallyboard.fleet.workspace.base import Base, Tip
from tallyboard.fleet.workspace.branches import (
    ATTEMPTS,
    FETCHED,
    TaskBranch,
    name_of,
    remove_branches,
)
from tallyboard.fleet.workspace.furnishing import add_submodules, copy_included
from tallyboard.fleet.workspace.merged import commit_of
from tallyboard.fleet.workspace.remote import PushRefused
from tallyboard.fleet.workspace.saving import fingerprint, save
from tallyboard.fleet.workspace.stashes import stashes_of
from tallyboard.fleet.workspace.trees import in_place_of
from tallyboard.fleet.workspace.unfinished_merge import stages_of
from tallyboard.fleet.workspace.upstream import (
    merge,
    merge_upstream,
    missing_upstream,
    stray_base,
)
from tallyboard.fleet.workspace.workspace import Workspace
from tallyboard.fleet.workspace.worktree import Worktree

TIDY_SECONDS = 3


@contextmanager
def _as_machine_fault() -> Iterator[None]:
    try:
        yield
    except (GitFailed, OSError) as failure:
        raise MachineFault(f"This machine cannot prepare a workspace: {failure}") from None


@dataclass(frozen=True)
class Workspaces:
    base: Base
    home: Path

    def branch_of(self, number: int, task_id: str) -> TaskBranch:
        return TaskBranch(self.base.repository, self.base.remote, name_of(number, task_id))

    def open(
        self, client: Client, task: Task, fence: int, starts_after: int, trusting: bool
    ) -> tuple[Workspace, Tip]:
        """It holds the task's earlier work, merged with the base. The caller must `close` it."""
        branch = self.branch_of(task.number, task.id)
        self.recover()
        tip = self.base.fetch(*[branch.refspec] * (fence > 1))
        with _as_machine_fault():
            worktree = Worktree.reserve(
                self.base.repository,
                self.home,
                branch.name,
                name=branch.name,
                branch=branch.head,
                fence=fence,
                base=tip.commit,
                task=task.id,
                title=task.title,
                conflicts={},
                remote=branch.remote and branch.remote.name,
            )
            workspace = Workspace(worktree)
            try:
                self._fill(workspace, client, task, tip, starts_after, trusting)
            except BaseException:
                workspace.close()
                raise
        return workspace, tip

    def _fill(
        self,
        workspace: Workspace,
        client: Client,
        task: Task,
        tip: Tip,
        starts_after: int,
        trusting: bool,
    ) -> None:
        worktree, branch, base = workspace.worktree, workspace.branch, tip.commit
        lands = tip.config and tip.config.land
        upstream = [] if lands else missing_upstream(client, task, self.base.repository, base)
        earlier, is_free = branch.take_over(worktree.notes["fence"], starts_after)
        if earlier and not self.base.shares_history(base, earlier):
            worktree.note(unrelated=branch.keep(earlier))
            earlier = None
        on_branch = str(branch) if is_free else None
        if upstream:
            worktree.check_out(base)
            merge_upstream(worktree.git, upstream, trusting)
            base = worktree.git("rev-parse", "HEAD")
            where = ("-B", on_branch, "--no-track") if on_branch else ("--detach",)
            worktree.git("checkout", "--quiet", *where, earlier or base)
        else:
            worktree.check_out(earlier or base, on_branch)
        worktree.note(base=base, lands=bool(lands), stashes=stashes_of(worktree))
        if earlier:
            delivered = client.list_deliveries(task=task.id, limit=1).items if lands else []
            bases = branch.bases() | {x.fence or 0: x.base for x in delivered if x.base}
            self._merge_the_base(worktree, stray_base(worktree.git, bases, earlier, base))
        began = worktree.git("rev-parse", "HEAD") if earlier else base
        worktree.note(began=began, continues=bool(earlier))
        if worktree.git("ls-files", ":(glob)**/.gitattributes"):  # New files can look changed.
            workspace.ignore_leavings()
        if worktree.notes["conflicts"]:
            handed = worktree.git.tree(save(worktree, "As it was handed").commit)
            worktree.note(handed_tree=handed, stages=stages_of(worktree.git))
        self._furnish(worktree, tip)

    def _merge_the_base(self, worktree: Worktree, stray: str | None) -> None:
        git, base = worktree.git, worktree.notes["base"]
        theirs = in_place_of(git, stray, base) if stray else base
        conflicts = merge(git, theirs, f"Merge {self.base}")
        worktree.note(
            stray_base=stray,
            theirs=theirs,
            conflicts={name: fingerprint(worktree.path / name) for name in conflicts},
        )

    def _furnish(self, worktree: Worktree, tip: Tip) -> None:
        repository = self.base.repository
        add_submodules(worktree.path, repository.root, may_fetch=tip.config is not None)
        worktree.note(copied=copy_included(worktree, tip.commit))
        (worktree.path / repository.subfolder).mkdir(parents=True, exist_ok=True)

    @contextmanager
    def clean_copy(self, name: str, commit: str, tip: Tip) -> Iterator[Worktree]:
        """A worktree to run a check in. Nothing in it is saved."""
        with _as_machine_fault():
            worktree = Worktree.reserve(self.base.repository, self.home, name)
        try:
            with _as_machine_fault():
                worktree.check_out(commit)
                self._furnish(worktree, tip)
            yield worktree
        finally:
            worktree.end_processes()
            worktree.remove()

    def recover(self) -> None:
        """Save, push and remove the abandoned ones."""
        for worktree in Worktree.abandoned(self.base.repository, self.home):
            if "task" in worktree.notes:
                with suppress(PushRefused):  # It is kept here, and must not hold up other work.
                    Workspace(worktree).close()
            else:
                worktree.end_processes()
                worktree.remove()

    def tidy(self, client: Client, everywhere: bool = False) -> None:
        """Delete the refs of accepted tasks whose work the base has.

        With `everywhere`, also those of landed tasks that only the remote has. Each task takes a
        call, and work waits meanwhile, so what is not reached soon is left for the next time.
        """
        repository, remote = self.base.repository, self.base.remote
        refs = [*repository.refs(ATTEMPTS, FETCHED)]
        refs += remote.names(f"{ATTEMPTS}/*") if remote and everywhere else []
        accepted: dict[TaskBranch, list[Delivery]] = {}
        deadline = time.monotonic() + TIDY_SECONDS
        for name in {ref.split("/")[2] for ref in refs}:  # In another order each time.
            if time.monotonic() > deadline:
                break
            if not (number := name.partition("-")[0]).isdecimal():
                continue
            with suppress(TallyError):
                details = client.get_task(task=int(number))
                branch = self.branch_of(details.task.number, details.task.id)
                if branch.name == name and details.task.status == "accepted":
                    accepted[branch] = [x for x in details.deliveries if x.is_result and x.landing]
        if remote and everywhere and any(accepted.values()):
            remote.fetch(*(branch.refspec for branch, landed in accepted.items() if landed))
        tip = self.base.last_seen().commit
        remove_branches(
            {
                branch: [tip, *filter(None, (commit_of(repository.root, x) for x in landed))]
                for branch, landed in accepted.items()
            }
        )
