"""Making a commit of whatever a command left in its worktree, without changing the worktree."""

import os
import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from tallyboard.client.git import ask_git
from tallyboard.core.wording import some_of
from tallyboard.fleet.workspace import private_git
from tallyboard.fleet.workspace.furnishing import submodules_in
from tallyboard.fleet.workspace.repository import PLAINLY, Git, joined, trusting_times
from tallyboard.fleet.workspace.trees import OLDEST_GIT, plain_commit
from tallyboard.fleet.workspace.unfinished_merge import UnfinishedMerge
from tallyboard.fleet.workspace.worktree import Worktree, linked

MAX_FILE_MB = 50
MAX_NAMED = 20
GITLINK = "160000"

_MARKERS = re.compile(rb"^(<{7}|>{7})[ \r\n]", re.MULTILINE)
_MADE_HERE = re.compile(r"commit|cherry-pick|revert|am|rebase \((?!start|abort)|.*: Merge made")


@dataclass
class Saved:
    commit: str
    problems: list[str] = field(default_factory=list)
    """Why this cannot be delivered."""
    strays: list[str] = field(default_factory=list)
    """Commits that were made here, and that `commit` does not hold."""
    partial_base: str | None = None
    is_whole: bool = True
    """If not, the worktree has the only copy of some work."""
    index: Path | None = None
    """It matches `commit`."""


def changed_files(git: Git) -> list[str]:
    """Against the index. A repository inside it ends in a slash."""
    listing = "ls-files", "-z", "--modified", "--others", "--exclude-standard"
    return list(dict.fromkeys(git.names(*listing)))


def fingerprint(path: Path) -> list[int]:
    with suppress(OSError):
        return [(status := path.lstat()).st_size, status.st_mtime_ns]
    return []


def save(worktree: Worktree, message: str) -> Saved:
    """The worktree's notes say where its work `began`, and what is not that work."""
    notes, repository = worktree.notes, worktree.repository
    private_git.fetch(worktree)
    git_dir = Path(notes["git_dir"])
    own = Git(repository.root, git_dir if (git_dir / "HEAD").exists() else repository.common_dir)
    head = own.commit("HEAD" if own.git_dir == git_dir else notes["branch"]) or notes["began"]
    saved = Saved(head)
    if not worktree.path.is_dir() or worktree.path.is_symlink():
        saved.problems.append("The command removed its workspace.")
        return saved
    if not worktree.is_intact:
        saved.problems.append("The command removed or replaced .git.")
    git_dir.mkdir(parents=True, exist_ok=True)
    saved.index = git_dir / "tally-index"
    git = Git(worktree.path, own.git_dir, GIT_INDEX_FILE=str(saved.index), **repository.identity)
    _Saving(worktree, git, saved, saved.index).run(message)
    return saved


@dataclass
class _Saving:
    worktree: Worktree
    git: Git
    saved: Saved
    index: Path

    def run(self, message: str) -> None:
        git, saved, notes = self.git, self.saved, self.worktree.notes
        head = saved.commit
        self._copy_index(head)
        unresolved = self._unresolved()
        parents = [head] if unresolved else [head, *self._read("MERGE_HEAD").split()]
        self._unlink_repositories()
        marked = [x for x in unresolved if self._has_markers(x, git.file(head, x) or b"")]
        left_out = [*marked, *self._submodules_with_work(), *notes.get("copied", [])]
        changed = self._changed()
        left_out += self._huge(changed)
        self._add(set(changed) - {*left_out, *unresolved})
        unfiltered = self._filter_again(head, {*left_out, *unresolved})
        if head != notes["began"] and self._history_holds([*left_out, *unfiltered], head):
            base = notes.get("theirs", notes["base"])
            is_merged = git.reaches(head, base) and not git.reaches(self._began, base)
            parents = [notes["began"], *[base] * is_merged]
        for commit, names in (head, unresolved), (notes["began"], left_out):
            self._reset(names, commit)
        tree = self._write_tree()
        left = notes.get("stages", {}).keys() & unresolved
        if left and self._is_merging_the_base(head):
            saved.commit = self._unfinished_merge(tree, left, message)
        elif len(parents) > 1 or tree != git.tree(parents[0]):
            saved.commit = plain_commit(git, tree, parents, message)
        else:
            saved.commit = parents[0]
        if git.git_dir == self.index.parent:
            self._find_strays(head)

    def _reset(self, names: Collection[str], source: str) -> None:
        if names:
            self.git("reset", "-q", source, *_FROM_INPUT, stdin=joined(names), **_LITERALLY)

    def _is_merging_the_base(self, head: str) -> bool:
        theirs = self.worktree.notes["theirs"]
        return theirs in self._read("MERGE_HEAD") or self.git.reaches(head, theirs)

    def _unfinished_merge(self, tree: str, left: set[str], message: str) -> str:
        notes = self.worktree.notes
        if tree == notes["handed_tree"]:
            return self._began
        merge = UnfinishedMerge(self.git, self._began, notes["theirs"], notes["stages"])
        can_merge = self.worktree.repository.git_version >= OLDEST_GIT
        if not (can_merge and (partial := merge.saved(left, message))):
            self._refuse("The other edits cannot be committed without that.")
            return self._began
        self.saved.partial_base = partial.base
        return partial.commit

    def _copy_index(self, head: str) -> None:
        self.index.with_suffix(".lock").unlink(missing_ok=True)
        try:
            shutil.copy2(self.index.with_name("index"), self.index)
        except FileNotFoundError:
            self.git("read-tree", head)

    def _write_tree(self) -> str:
        with trusting_times(self.index):  # The files have just been read.
            return self.git("write-tree")

    def _read(self, name: str) -> str:
        path = self.index.parent / name
        return path.read_text() if path.is_file() else ""

    def _refuse(self, problem: str) -> None:
        self.saved.problems.append(problem)
        self.saved.is_whole = False

    def _unresolved(self) -> list[str]:
        """The files in conflict that still have markers, or had none and were left alone."""
        handed, folder = self.worktree.notes.get("conflicts", {}), self.worktree.path
        marked = [
            name
            for name in sorted(self._staged("--unmerged", "--resolve-undo") | handed.keys())
            if (folder / name).is_file() and self._has_markers(name, (folder / name).read_bytes())
        ]
        untouched = {x for x, was in handed.items() if was and fingerprint(folder / x) == was}
        ignored = sorted(untouched & self._staged("--unmerged") - {*marked}) if untouched else []
        problems = self.saved.problems
        if marked:
            problems.append(f"Conflict markers are left in {some_of(marked, MAX_NAMED)}.")
        if ignored:
            named = some_of(ignored, MAX_NAMED)
            problems.append(f"A conflict is left in {named}. Change, remove or `git add` it.")
        self.saved.is_whole &= untouched.issuperset(marked)
        return [*marked, *ignored]

    def _staged(self, *options: str) -> set[str]:
        return {each.partition("\t")[2] for each in self.git.names("ls-files", "-z", *options)}

    def _has_markers(self, name: str, content: bytes) -> bool:
        """More than the file began with, since some are about conflicts."""
        before = self.git.file(self._began, name) or b""
        return len(_MARKERS.findall(content)) > len(_MARKERS.findall(before))

    def _unlink_repositories(self) -> None:
        """A repository that the command made and added is only a link to a commit."""
        added = self.git.names("diff-index", "-z", "--cached", "--diff-filter=A", self._began)
        pairs = zip(added[::2], added[1::2], strict=True)
        links = {path for change, path in pairs if change.split()[1] == GITLINK}
        if links and (links := links - submodules_in(self.worktree.path).keys()):
            self.git("update-index", "-z", "--force-remove", "--stdin", stdin=joined(links))

    @property
    def _began(self) -> str:
        return str(self.worktree.notes["began"])

    def _changed(self) -> list[str]:
        """Git takes a repository for a plain folder once the index has a file in it."""
        leavings, opened = self.worktree.notes.get("leavings", {}), set[str]()
        while True:
            changed = [
                name
                for name in changed_files(self.git)
                if name not in leavings or fingerprint(self.worktree.path / name) != leavings[name]
            ]
            if not (repositories := {x for x in changed if x.endswith("/")} - opened):
                return [name for name in changed if not name.endswith("/")]
            opened |= repositories
            blob = self.git("hash-object", "-w", "--stdin")
            entries = joined(f"100644 {blob}\t{name}.tally-placeholder" for name in repositories)
            self.git("update-index", "-z", "--index-info", stdin=entries)

    def _submodules_with_work(self) -> list[str]:
        found, nested = [], ["--ignore-submodules=all"] * self.worktree.box.exists()
        for name in submodules_in(self.worktree.path):
            if not ((folder := self.worktree.path / name) / ".git").exists():
                continue
            if not (pinned := self._safely_in(folder)):
                found.append(name)
                continue
            known = [
                self.git.ask("rev-parse", "-q", "--verify", f"{self._began}:{name}") or "--tags"
            ]
            unpushed = "rev-list", "-1", "--ignore-missing", "HEAD", "--not", "--remotes", *known
            is_dirty = name not in self.worktree.notes.get("leavings", {}) and ask_git(
                folder, *pinned, "status", "--porcelain", *nested
            )
            if is_dirty or ask_git(folder, *pinned, *unpushed):
                found.append(name)
        if found:
            named = some_of(found, MAX_NAMED)
            self._refuse(f"The command changed the submodule {named}, which is not pushed.")
        return found

    def _safely_in(self, submodule: Path) -> tuple[str, ...]:
        """Git's options there. None will do if a sandboxed command could have set its settings."""
        if not self.worktree.box.exists():
            return PLAINLY
        own = self.worktree.git.git_dir / "modules"
        with suppress(OSError, ValueError):
            if (link := submodule / ".git").is_file() and own in (found := linked(link)).parents:
                return (*PLAINLY, f"--git-dir={found}", f"--work-tree={submodule}")
        return ()

    def _filter_again(self, head: str, left_out: set[str]) -> list[str]:
        """A sandbox lacks the user's filters, such as git-crypt's. Returns what skipped one."""
        git, began = self.git, self._began
        if not (self.worktree.box.exists() and git.ask("config", "--get-regexp", r"^filter\.")):
            return []
        staged = git.names("diff-index", "-z", "--cached", "--name-only", began)
        committed = git.names("log", "-z", "--format=", "--name-only", f"{began}..{head}")
        asked = joined({*staged, *committed} - left_out)
        said = git.raw("check-attr", "-z", "--stdin", "filter", stdin=asked).split(b"\0")
        pairs = zip(said[:-1:3], said[2::3], strict=True)
        names = [os.fsdecode(name) for name, x in pairs if x not in (b"unspecified", b"unset")]
        if present := [x for x in names if x in staged and (self.worktree.path / x).exists()]:
            git("add", "--renormalize", *_FROM_INPUT, stdin=joined(present), **_LITERALLY)
        return names

    def _huge(self, changed: list[str]) -> list[str]:
        staged = self.git.names("diff-index", "-z", "--cached", "--name-only", self._began)
        found = [
            name
            for name in dict.fromkeys([*changed, *staged])
            if (fingerprint(self.worktree.path / name) or [0])[0] > MAX_FILE_MB * 10**6
            and int(self.git.ask("cat-file", "-s", f"{self._began}:{name}") or 0)
            <= MAX_FILE_MB * 10**6
        ]
        if found:
            self._refuse(
                f"{some_of(found, MAX_NAMED)} is over {MAX_FILE_MB} MB. Ignore it, or remove it."
            )
        return found

    def _add(self, names: set[str]) -> None:
        if names:
            options = "-z", "--add", "--remove", "--replace", "--stdin"
            # In this order, a file that a folder has replaced goes before the folder's files come.
            self.git("update-index", *options, stdin=joined(sorted(names)))

    def _history_holds(self, left_out: list[str], head: str) -> bool:
        """Whether the command's own commits hold what must not be committed."""
        span = head, "--not", self._began, self.worktree.notes["base"]
        limit = f"--filter=blob:limit={MAX_FILE_MB * 10**6 + 1}", "--filter-print-omitted"
        if "~" in self.git("rev-list", "--objects", "--no-object-names", *limit, *span):
            return True
        touched = self.git.names("log", "-z", "--format=", "--name-only", "--cc", *span)
        return not set(left_out).isdisjoint(touched)

    def _find_strays(self, head: str) -> None:
        """A command that commits and then checks out something else leaves its work behind."""
        git, saved = self.git, self.saved
        moves = [
            x.split(" ", 1) for x in git("log", "-g", "--format=%H %gs .", "HEAD").splitlines()
        ]
        made = {commit for commit, why in moves if _MADE_HERE.match(why)}
        left = [
            before
            for (_, why), (before, _) in pairwise(moves)
            if why.startswith("checkout:") and before in made and not git.reaches(head, before)
        ]
        rebased = next(filter(None, map(self._read, private_git.REBASES)), "").strip()
        saved.strays = list(dict.fromkeys(left))
        if rebased or (left and head not in made):
            what = "a rebase half done" if rebased else "its commits, by checking out another"
            saved.problems.append(f"The command left {what}.")
            here, saved.commit, saved.index = saved.commit, rebased or left[0], None
            saved.strays = [x for x in (*saved.strays, here) if x not in (saved.commit, head)]


_FROM_INPUT = "--pathspec-from-file=-", "--pathspec-file-nul"
_LITERALLY = {"GIT_LITERAL_PATHSPECS": "1"}
