"""What a worktree needs besides its tracked files: submodules, and `.worktreeinclude`'s files."""

import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from tallyboard.client.git import GitFailed, ask_git, git
from tallyboard.fleet.workspace.repository import PLAINLY, joined
from tallyboard.fleet.workspace.worktree import Worktree

INCLUDE_FILE = ".worktreeinclude"


def submodules_in(folder: Path) -> dict[str, str]:
    """Their names, by path."""
    if not (folder / ".gitmodules").is_file():
        return {}
    listed = ask_git(folder, "config", "-z", "-f", ".gitmodules", "--get-regexp", r"\.path$") or ""
    pairs = (each.partition("\n") for each in listed.split("\0") if each)
    return {path: key.removeprefix("submodule.").removesuffix(".path") for key, _, path in pairs}


def add_submodules(folder: Path, checkout: Path, may_fetch: bool) -> None:
    """Each is cloned from the checkout's own copy, if that has the commit."""
    for path, name in submodules_in(folder).items():
        source, commit = checkout / path, ask_git(folder, "rev-parse", "--verify", "-q", f":{path}")
        has_it = commit and (source / ".git").exists()
        if has_it and ask_git(source, "cat-file", "-e", f"{commit}^{{commit}}") is not None:
            settings = {f"submodule.{name}.url": source, f"submodule.{name}.active": "true"}
            settings["protocol.file.allow"] = "always"
            options = [word for pair in settings.items() for word in ("-c", "{}={}".format(*pair))]
            git(folder, *PLAINLY, *options, "submodule", "update", "--checkout", "--", path)
            add_submodules(folder / path, source, may_fetch)
        elif commit and may_fetch:
            git(folder, *PLAINLY, "submodule", "update", "--init", "--recursive", "--", path)


def copy_included(worktree: Worktree, tip: str) -> list[str]:
    """Copy the checkout's files that match and that git ignores. Returns their paths."""
    repository = worktree.repository
    own, patterns = repository.root / INCLUDE_FILE, repository.git.file(tip, INCLUDE_FILE)
    if not (patterns := own.read_bytes() if patterns is None and own.is_file() else patterns):
        return []
    with NamedTemporaryFile(buffering=0) as file:
        file.write(patterns)
        listing = "ls-files", "-z", "--others", "--ignored", f"--exclude-from={file.name}"
        matching = repository.git.names(*listing)
    ignored = []
    with suppress(GitFailed):  # It fails if none is.
        ignored = repository.git.names("check-ignore", "-z", "--stdin", stdin=joined(matching))
    copied = []
    for name in ignored:
        source, target = repository.root / name, worktree.path / name
        is_inside = target.resolve().is_relative_to(worktree.path)
        if source.is_file() and is_inside and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, target)
            copied.append(name)
    return copied
