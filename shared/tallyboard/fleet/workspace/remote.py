"""Fetching from the remote that work travels through, and pushing to it."""

from dataclasses import dataclass

from tallyboard.client.git import GitFailed
from tallyboard.fleet.faults import MachineFault, RemoteDown
from tallyboard.fleet.workspace.repository import Repository

NO_PASSWORD = "Git is never asked for a password, so it needs a key or a credential helper."
_FETCH = "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"
_PUSH = "push", "--porcelain", "--no-verify", "--no-follow-tags", "--no-recurse-submodules"
_LFS_OUTAGES = "Fatal error", "Rate limit exceeded", "dial tcp", "read tcp", "write tcp"
"""Git LFS exits alike for every failure. These are its words for a 5xx, a 429 and no answer."""


class PushRefused(MachineFault):
    """The remote answered, and would not take it."""


@dataclass(frozen=True)
class Remote:
    repository: Repository
    name: str

    def fetch(self, *refspecs: str) -> None:
        try:
            with self.repository.locked("tally-fetch"):
                self.repository.git(*_FETCH, "--prune", "--refmap=", self.name, *refspecs)
        except GitFailed as failure:
            raise self._down("fetch from", failure) from None

    def names(self, pattern: str) -> list[str]:
        """Those of its refs that match."""
        try:
            return self.repository.git("ls-remote", "--refs", self.name, pattern).split()[1::2]
        except GitFailed as failure:
            raise self._down("fetch from", failure) from None

    def push(self, *arguments: str) -> None:
        """`arguments` are refspecs and options."""
        try:
            self.repository.git(*_PUSH, self.name, *arguments)
        except GitFailed as failure:
            lines = failure.details.get("printed", "").splitlines()
            refused = [" ".join(x.split("\t")[1:]).partition(":")[2] for x in lines if x[:1] == "!"]
            if not refused:
                raise self._down("push to", failure) from None
            refused.sort(key=lambda line: "atomic" in line)  # Those only fell with another.
            said = [x.strip() for x in failure.details["said"].splitlines() if x[:7] == "remote:"]
            raise PushRefused("\n".join([f"{self.name} refused {refused[0]}.", *said])) from None

    def send_large_files(self, commit: str) -> None:
        """Git LFS would do this in a hook, and we run none.

        A file that this machine lacks is from another machine's attempt, which has pushed it.
        """
        git, attributes = self.repository.git, ":(glob)**/.gitattributes"
        if self.repository.has_lfs and git.ask(
            "grep", "-l", "filter=lfs", commit, "--", attributes
        ):
            try:
                git("-c", "lfs.allowIncompletePush=true", "lfs", "push", self.name, commit)
            except GitFailed as failure:
                said = failure.details.get("said", failure.message)
                if any(each in said for each in _LFS_OUTAGES):
                    raise self._down("push Git LFS files to", failure) from None
                self.names("HEAD")  # Raises if the remote is down.
                raise PushRefused(f"{self.name} did not take the Git LFS files: {said}") from None

    def try_pushing(self, commit: str) -> None:
        """Raises if this machine may not push. It sends nothing."""
        self.push("--dry-run", f"{commit}:refs/tally/probe")

    def _down(self, doing: str, failure: GitFailed) -> RemoteDown:
        said = failure.details.get("said", failure.message)
        needs_login = any(x in said for x in ("prompts disabled", "denied", "uthentication"))
        return RemoteDown(f"Cannot {doing} {self.name}: {said}" + f"\n{NO_PASSWORD}" * needs_login)
