"""An attempt's workspace: a worktree whose work is saved on the task's branch, however it ends."""

import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

from tallyboard.board.tasks.deliveries import MAX_CONTENT_BYTES
from tallyboard.client.git import GitFailed
from tallyboard.fleet.faults import MachineFault
from tallyboard.fleet.workspace.branches import TaskBranch
from tallyboard.fleet.workspace.merged import DIFF
from tallyboard.fleet.workspace.messages import commit_message
from tallyboard.fleet.workspace.remote import Remote
from tallyboard.fleet.workspace.repository import Git
from tallyboard.fleet.workspace.saving import Saved, changed_files, fingerprint, save
from tallyboard.fleet.workspace.stashes import stashes_of
from tallyboard.fleet.workspace.worktree import Worktree

SNAPSHOT_SECONDS = 300.0


def diff_between(git: Git, base: str, commit: str) -> bytes:
    """As a delivery holds it."""
    if len(diff := git.raw("diff", *DIFF, base, commit)) <= MAX_CONTENT_BYTES:
        return diff
    summary = git("diff", "--stat", "--stat-count=500", base, commit)
    text = f"The diff is {len(diff):,} bytes, too long to deliver. See {commit}.\n{summary}"
    return text.encode(errors="replace")


class Workspace:
    """All that it needs is in the worktree's notes, so any process can finish an abandoned one.

    `base` is the base's commit, and `began` the one that the command was given. `saved` is the
    commit of its work, `made_on` the one that this is measured from, and `pushed` the last pushed.
    """

    def __init__(self, worktree: Worktree) -> None:
        self.worktree = worktree
        self.notes = notes = worktree.notes
        repository = worktree.repository
        remote = Remote(repository, notes["remote"]) if notes["remote"] else None
        self.branch = TaskBranch(repository, remote, notes["name"])
        self.problems: list[str] = []
        """Why its work cannot be delivered."""
        self.remarks: list[str] = []
        self._lock = threading.Lock()
        self._ended = threading.Event()

    @property
    def is_changed(self) -> bool:
        """By this attempt."""
        return bool(self.notes.get("saved", self.notes["began"]) != self.notes["began"])

    @property
    def has_work(self) -> bool:
        """From this attempt or an earlier one."""
        return bool(self.notes.get("saved") and (self.is_changed or self.notes["continues"]))

    def ignore_leavings(self) -> None:
        """What git, `setup` or a check has left is not the task's work, unless that changes it."""
        names = set(changed_files(self.worktree.git)) - self.notes["conflicts"].keys()
        self.worktree.note(leavings={x: fingerprint(self.worktree.path / x) for x in names})

    def begin(self) -> None:
        """A command is about to change it."""
        self.worktree.note(is_in_use=True)
        if self.branch.remote:
            threading.Thread(target=self._keep_pushing, daemon=True).start()

    def _keep_pushing(self) -> None:
        last_tree = self.worktree.git.tree(self.notes["began"])
        while not self._ended.wait(SNAPSHOT_SECONDS):
            with self._lock, suppress(GitFailed, MachineFault, OSError):
                if self.notes["is_in_use"]:
                    saved = save(self.worktree, self._message("It was still under way."))
                    if (tree := self.worktree.repository.git.tree(saved.commit)) != last_tree:
                        self.branch.push(self.notes["fence"], saved.commit, self._made_on(saved))
                        self.worktree.note(needs_a_base=True)  # In place of this one.
                        last_tree = tree

    def _made_on(self, saved: Saved) -> str:
        """Work that has not taken the merge is still on its old base."""
        git, notes = self.worktree.repository.git, self.notes
        if saved.partial_base:
            return saved.partial_base
        stray: str | None = notes.get("stray_base")
        has = partial(git.reaches, saved.commit)
        if stray and has(stray) and not has(notes["theirs"]):
            return stray
        return git.ask("merge-base", notes["base"], saved.commit) or str(notes["base"])

    def _message(self, said: str) -> str:
        return commit_message(self.notes["title"], said, {"Task": self.notes["task"]})

    def go_on(self) -> None:
        """Its work was saved and checked, and the same agent is about to change it again."""
        git = self.worktree.git
        left = git.names("ls-files", "-z", "--others", "--exclude-standard")
        made = {name: fingerprint(self.worktree.path / name) for name in left}
        with self._lock:
            self.worktree.note(is_in_use=True, leavings=self.notes.get("leavings", {}) | made)

    def keep_as_saved(self) -> None:
        """Undo `go_on`: what has changed since is no part of its work."""
        with self._lock:
            self.worktree.note(is_in_use=False)

    def save(self, said: str, agent_waits: bool = False) -> None:
        """Commit what the command left. `said` is the message's body."""
        with self._lock:
            if not agent_waits:
                self.worktree.end_processes()
            saved = save(self.worktree, self._message(said))
            self.problems = saved.problems
            self.remarks = [
                f"Commits that it left are at {self.branch.keep(x)}." for x in saved.strays
            ]
            for stash in (x for x in stashes_of(self.worktree) if x not in self.notes["stashes"]):
                self.branch.keep(stash)
                self.remarks.append(f"It left a stash, which `git stash apply {stash}` restores.")
            self.worktree.note(
                saved=saved.commit,
                made_on=self._made_on(saved),
                needs_a_base=bool(saved.partial_base or self.notes.get("needs_a_base")),
                kept=not saved.is_whole,
            )
            if self.has_work:
                self.branch.save(self.notes["fence"], saved.commit)
            self.worktree.note(is_in_use=False)
            if saved.index and not saved.problems:
                self._show_as_committed(saved.commit, saved.index)

    def _show_as_committed(self, commit: str, index: Path) -> None:
        """For the check. The command may have checked out one of the user's own branches."""
        git = self.worktree.git
        is_own = git.ask("symbolic-ref", "-q", "HEAD") == self.branch.head
        git.ask("update-ref", "--deref" if is_own else "--no-deref", "HEAD", commit)
        index.replace(git.git_dir / "index")
        (git.git_dir / "MERGE_HEAD").unlink(missing_ok=True)

    def push(self, to_deliver: bool = False) -> None:
        """A delivery names its base. Of other work, only the branch can."""
        notes = self.notes
        if self.has_work and notes.get("pushed") != notes["saved"]:
            needs_a_base = notes["needs_a_base"] or (notes["lands"] and not to_deliver)
            base = notes["made_on"] if needs_a_base else None
            self.branch.push(notes["fence"], notes["saved"], base)
            self.worktree.note(pushed=notes["saved"])

    def change(self) -> tuple[str, bytes] | None:
        """The commit that the task's saved work starts from, and its diff, if there is one."""
        git, base, saved = self.worktree.repository.git, self.notes["made_on"], self.notes["saved"]
        return (base, diff) if (diff := diff_between(git, base, saved)) else None

    def whereabouts(self) -> str:
        """Where its work is, for the notes of an attempt that did not deliver."""
        notes, found = self.notes, list(self.remarks)
        if notes.get("kept"):
            found.append(f"What could not be committed is in {self.worktree.path}.")
        if self.has_work:
            found.append(f"The work is on {self.branch}, as the commit {notes['saved']}.")
        return " ".join(found)

    def close(self) -> None:
        """Save, push and remove it. If the push fails, its record stays, to be tried again."""
        try:
            self._put_away()
            self.push()
        except BaseException:
            self.worktree.let_go()
            raise
        self.worktree.let_go() if self._is_kept else self.worktree.remove()

    @property
    def _is_kept(self) -> bool:
        return bool(self.notes.get("kept")) and self.worktree.path.exists()

    def _put_away(self) -> None:
        if self.notes.get("is_in_use"):
            try:
                self.save("The attempt ended before its work was done.")
            except (GitFailed, OSError) as failure:
                self.problems = [f"Its work could not be committed: {failure}"]
                self.worktree.note(kept=True, is_in_use=False)
        self._ended.set()
        if self.notes.get("is_put_away"):
            return
        self.worktree.end_processes()
        if self._is_kept:  # It must not hold the branch.
            if head := self.worktree.git.commit("HEAD"):
                self.worktree.git.ask("update-ref", "--no-deref", "HEAD", head)
        else:
            self.worktree.remove_files()
        with self.worktree.repository.locked():
            self.branch.follow(self.notes.get("began", self.notes["base"]))
        self.worktree.note(is_put_away=True)
