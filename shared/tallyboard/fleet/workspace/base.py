"""The base: the branch that work starts from, and whose tip says how to work."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from tallyboard.client.git import GitFailed
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.files import read_bytes
from tallyboard.fleet.config import FILE_NAME, Config, Land, parse_config
from tallyboard.fleet.faults import MachineFault
from tallyboard.fleet.workspace.remote import Remote
from tallyboard.fleet.workspace.repository import Repository
from tallyboard.fleet.workspace.worktree import folder_in


class Tip(NamedTuple):
    commit: str
    config: Config | None
    is_committed: bool
    """The config is the base's own, and not the checkout's."""

    @property
    def land(self) -> Land | None:
        """Only the base's own file counts, since nobody has approved any other."""
        return self.config.land if self.config and self.is_committed else None


@dataclass(frozen=True)
class Base:
    repository: Repository
    name: str
    remote: Remote | None = None

    @classmethod
    def find(cls, repository: Repository, flag: str | None = None) -> Self:
        """It fetches nothing. A `flag` names a branch here, or under `[land]` on the remote."""
        git, config = repository.git, _first_config(repository)
        if not (config and config.land):
            if flag in (None, "HEAD"):
                flag = git.ask("symbolic-ref", "--short", "HEAD") or git.commit("HEAD")
            return cls(repository, flag or "HEAD")
        remote = config.land.remote
        if remote and remote not in (known := git("remote").split()):
            raise MachineFault(
                f"{FILE_NAME} names the remote `{remote}`, and this repository has "
                f'{", ".join(known) or "none"}. Add it, or set remote = "" to land locally.'
            )
        name = config.land.base if flag in (None, "HEAD") else flag or ""
        return cls(repository, name, Remote(repository, remote) if remote else None)

    def __str__(self) -> str:
        return f"{self.remote.name}/{self.name}" if self.remote else self.name

    @property
    def ref(self) -> str:
        return f"refs/remotes/{self}" if self.remote else self.name

    @property
    def refspec(self) -> str:
        return f"+refs/heads/{self.name}:{self.ref}"

    def fetch(self, *refspecs: str) -> Tip:
        """Its tip as of now. `refspecs` are fetched with it."""
        if self.remote:
            self.remote.fetch(self.refspec, *refspecs)
        return self.last_seen()

    def shares_history(self, tip: str, commit: str) -> bool:
        """A shallow clone fetches the rest of the base's history, if that is needed to tell."""
        git = self.repository.git
        if git.ask("merge-base", tip, commit):
            return True
        self.fetch_history()
        return bool(git.ask("merge-base", tip, commit))

    def fetch_history(self) -> None:
        if self.remote and self.repository.git("rev-parse", "--is-shallow-repository") == "true":
            self.fetch("--unshallow")

    def last_seen(self) -> Tip:
        git = self.repository.git
        if not (commit := git.commit(self.ref)):
            raise MachineFault(f"There is no commit {str(self)!a} here. Check --base, or [land].")
        try:
            if (data := git.file(commit, FILE_NAME)) is not None:
                return Tip(commit, parse_config(f"{FILE_NAME} on {self}", data), True)
            return Tip(commit, checkouts_config(self.repository), False)
        except TallyError as error:
            raise MachineFault(error.message) from None


def checkouts_config(repository: Repository) -> Config | None:
    path = repository.root / FILE_NAME
    return parse_config(str(path), read_bytes(path)) if path.exists() else None


def _first_config(repository: Repository) -> Config | None:
    """The one that says where the base is. A checkout of an old branch has none of its own."""
    if config := checkouts_config(repository):
        return config
    data = repository.git.file("refs/remotes/origin/HEAD", FILE_NAME)
    return None if data is None else parse_config(f"{FILE_NAME} on origin", data)


def repository_at(folder: Path, home: Path, agent: str = "tallyboard") -> Repository:
    """Inside a workspace, it is the checkout that the workspace was made from."""
    repository = Repository(folder, agent)
    if repository.root.parent == folder_in(home):
        main = repository.git("worktree", "list", "--porcelain").splitlines()[0]
        return Repository(Path(main.removeprefix("worktree ")), agent)
    return repository


def configured_base(folder: Path, home: Path) -> Base | None:
    """The base of a repository that has a `tally.toml`."""
    with suppress(GitFailed):
        if _first_config(repository := repository_at(folder, home)):
            return Base.find(repository)
    return None
