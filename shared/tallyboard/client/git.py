"""Running git."""

import os
import signal
import subprocess
from pathlib import Path

from tallyboard.core.errors import TallyError

# Inherited from a hook, these would point every command at the user's own checkout.
REDIRECTING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


# With no terminal and no program to ask with, git fails where it would wait for a password.
NO_QUESTIONS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}
LONGEST_SECONDS = 900


class GitFailed(TallyError):
    """`details` has its exit `status`, and what it `printed` and `said` on its two outputs."""


def git_bytes(folder: Path, *args: str, stdin: bytes = b"", **variables: str) -> bytes:
    environment = {name: value for name, value in os.environ.items() if name not in REDIRECTING}
    try:
        process = subprocess.Popen(
            ["git", "-C", folder, *args],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment | NO_QUESTIONS | variables,
            start_new_session=True,  # Out of Ctrl-C's reach, so that it leaves no lock behind.
        )
    except FileNotFoundError:
        raise GitFailed("UNAVAILABLE", "This needs git. Install it.") from None
    with process:
        try:
            printed, errors = process.communicate(stdin, LONGEST_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGTERM)
            printed, errors = b"", f"It had not ended after {LONGEST_SECONDS} s.".encode()
    if process.returncode:
        said = (errors or printed).decode(errors="replace").strip()
        details = {"status": process.returncode, "printed": os.fsdecode(printed), "said": said}
        raise GitFailed("CONFLICT", f"git failed in {folder}: {said}", details)
    return printed


def git(folder: Path, *args: str, stdin: bytes = b"", **variables: str) -> str:
    return os.fsdecode(git_bytes(folder, *args, stdin=stdin, **variables)).strip()


def ask_git(folder: Path, *args: str) -> str | None:
    """The answer, or None if git says no."""
    try:
        return git(folder, *args)
    except GitFailed:
        return None


def common_dir(folder: Path) -> Path:
    """The `.git` folder that all of a repository's worktrees share."""
    return (folder / git(folder, "rev-parse", "--git-common-dir")).resolve()


def find_commit(folder: Path, name: str) -> str | None:
    return ask_git(folder, "rev-parse", "--verify", "-q", "--end-of-options", f"{name}^{{commit}}")


def locate(path: str, start: Path | None = None) -> tuple[str, Path | None]:
    """`path` from its repository's root, and that root. Outside a repository it is unchanged.

    A link stands for the file that it leads to, unless that is in no repository.
    """
    written = (start or Path()).absolute() / os.path.expanduser(path.replace("\\", "/"))  # noqa: PTH111
    plain = Path(os.path.normpath(written))
    for followed in written, *plain.parents:
        rest = "" if followed is written else plain.relative_to(followed)
        real = Path(os.path.realpath(followed))
        for root in real, *real.parents:
            if os.path.exists(root / ".git"):  # noqa: PTH110
                return str((real / rest).relative_to(root)), root
    return path, None
