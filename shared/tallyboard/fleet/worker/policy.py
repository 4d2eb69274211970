"""The runtime policy: what runs each tier's calls. Only the user's flags and file choose it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from tallyboard.board.routing.roster import TIERS, Tier
from tallyboard.core.errors import TallyError
from tallyboard.core.kernel.fields import Line, Request, Result, Url, Word
from tallyboard.core.kernel.files import read_toml
from tallyboard.core.kernel.validation import validate
from tallyboard.fleet.command import why_not_runnable
from tallyboard.fleet.known_agents import AGENTS, AgentName, KnownAgent, agent_run_by, program_of

ANTHROPIC_MODELS = {
    "cheap": "claude-haiku-5-5",
    "capable": "claude-sonnet-5-6",
    "frontier": "claude-opus-5-6",
}
DEFAULTS = {
    "timeout": 3600,
    "context_tokens": 48_000,
    "max_output_tokens": 8192,
    "silence": 900,
    "check_retries": 2,
}
KINDS = ("cmd", "agent", "acp", "chat_url", "api")


class Executor(Request):
    cmd: str | None = None
    agent: AgentName | None = None
    acp: str | None = None
    chat_url: Url | None = None
    api: bool = False
    model: Line | None = None
    key_env: Word | None = None
    """The variable that holds the server's key."""

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if sum(getattr(self, kind) not in (None, False) for kind in KINDS) != 1:
            raise ValueError("Give exactly one of cmd, agent, acp, chat_url and api.")
        return self

    @property
    def script(self) -> str | None:
        """The shell command that starts it. A server has none."""
        if self.agent:
            return AGENTS[self.agent].command
        return self.cmd if self.acp is None else self.acp

    def why_not_runnable(self) -> str | None:
        if self.agent:
            return AGENTS[self.agent].what_is_missing()
        return None if self.script is None else why_not_runnable(self.script)

    @property
    def speaks_acp(self) -> bool:
        return self.agent is not None or self.acp is not None

    @property
    def known(self) -> KnownAgent | None:
        return agent_run_by(self.script or "")

    @property
    def reports_no_cost(self) -> bool:
        """As far as is known before it has run."""
        known = self.speaks_acp and self.known
        return self.script is None or bool(known and not known.reports_cost)

    @property
    def label(self) -> str | None:
        """What the board is told. It is never a whole command, which can hold a secret."""
        program, kind = program_of(self.script or ""), "agent" if self.acp else "command"
        return self.model or self.agent or (program and f"{kind} {program[:100]}")

    def __str__(self) -> str:
        where = self.agent or self.script or self.chat_url or "the Anthropic API"
        return f"{self.model} by {where}" if self.model else where


class PolicyFile(Request):
    timeout: Annotated[float, Field(ge=0)] | None = None
    context_tokens: Annotated[int, Field(ge=500, le=200_000)] | None = None
    max_output_tokens: Annotated[int, Field(ge=1)] | None = None
    silence: Annotated[float, Field(ge=0)] | None = None
    check_retries: Annotated[int, Field(ge=0, le=20)] | None = None
    tiers: dict[Tier, Executor] = Field(default_factory=dict)
    lanes: dict[Word, Tier] = Field(default_factory=dict)
    """Overrides the roster's tiers."""


class Choice(Result):
    setting: str
    value: str
    source: str


@dataclass(frozen=True)
class Policy:
    tiers: Mapping[Tier, Executor]
    lanes: Mapping[str, Tier]
    timeout: float
    context_tokens: int
    max_output_tokens: int
    silence: float
    check_retries: int
    choices: list[Choice]

    def done_by(self, executor: Executor) -> Self:
        return replace(self, tiers=dict.fromkeys(TIERS, executor))


def load_policy(home: Path, path: Path | None, flags: Mapping[str, Any]) -> Policy:
    """A flag beats the file. A tier that neither names borrows the nearest one above or below."""
    own = home / "runtime.toml"
    file = read_toml(path or own, PolicyFile) if path or own.exists() else PolicyFile()
    where, flags = str(path or own), {k: v for k, v in flags.items() if v is not None}
    named = {tier: found for tier in TIERS if (found := _executor(tier, file, where, flags))}
    tiers, choices = {}, []
    for place, tier in enumerate(TIERS if named else ()):
        lender = next(each for each in (*TIERS[place:], *TIERS[::-1]) if each in named)
        tiers[tier], source = named[lender]
        source = source if lender == tier else f"the {lender} tier"
        choices.append(Choice(setting=tier, value=str(tiers[tier]), source=source))
    limits: dict[str, Any] = {}
    for name, default in DEFAULTS.items():
        offers = (flags.get(name), "a flag"), (getattr(file, name), where), (default, "the default")
        limits[name], source = next(offer for offer in offers if offer[0] is not None)
        choices.append(Choice(setting=name, value=f"{limits[name]:g}", source=source))
    choices += [Choice(setting=f"lane {k}", value=v, source=where) for k, v in file.lanes.items()]
    return Policy(tiers, file.lanes, choices=choices, **limits)


def _executor(
    tier: Tier, file: PolicyFile, where: str, flags: Mapping[str, Any]
) -> tuple[Executor, str] | None:
    fields = {kind: flags[kind] for kind in KINDS if flags.get(kind, False) is not False}
    if len(fields) > 1:
        raise TallyError(
            "INVALID_BODY", "Give only one of --cmd, --agent, --acp, --chat-url and --api."
        )
    sources = [f"--{kind.replace('_', '-')}" for kind in fields]
    if not fields and tier in file.tiers:
        fields, sources = file.tiers[tier].given(), [where]
    if fields and "model" in flags:
        fields["model"], sources = flags["model"], [*sources, "--model"]
    if tier in flags and any(fields.get(kind) for kind in KINDS if kind != "cmd"):
        fields["model"], sources = flags[tier], [*sources, f"--{tier}"]
    elif tier in flags:
        fields, sources = {"cmd": flags[tier]}, [f"--{tier}"]
    if fields.get("api"):
        fields["model"] = fields.get("model") or ANTHROPIC_MODELS[tier]
    return (validate(Executor, fields), ", ".join(sources)) if fields else None
