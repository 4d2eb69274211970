"""A tool call, pieced together from its updates. Each agent puts the details in another place."""

import shlex
from dataclasses import dataclass, field
from typing import Any

from acp.schema import FileEditToolCallContent, ToolCall, ToolCallUpdate

from tallyboard.core.terminal import one_line

SHELLS = ("sh", "bash", "zsh")
MAX_STREAMED = 1 << 16


def dig(document: Any, *path: str) -> Any:
    for key in path:
        document = document.get(key) if isinstance(document, dict) else None
    return document


@dataclass
class Use:
    title: str = ""
    kind: str = "other"
    status: str = "pending"
    raw_input: Any = None
    raw_output: Any = None
    content: list[Any] = field(default_factory=list)
    locations: list[Any] = field(default_factory=list)
    meta: dict[str, Any] = field(default_factory=dict)
    diffs: list[FileEditToolCallContent] = field(default_factory=list)
    streamed: str = ""
    """Codex sends a command's output in pieces."""

    def update(self, news: ToolCall | ToolCallUpdate) -> None:
        for name in "title", "kind", "status", "raw_input", "raw_output", "content", "locations":
            if value := getattr(news, name):
                setattr(self, name, value)
        self.meta |= news.field_meta or {}
        if isinstance(piece := dig(news.field_meta, "terminal_output_delta", "data"), str):
            self.streamed = (self.streamed + piece)[-MAX_STREAMED:]
        diffs = [each for each in self.content if isinstance(each, FileEditToolCallContent)]
        self.diffs = diffs or self.diffs

    @property
    def server(self) -> str | None:
        """The MCP server that it calls, as the agent says, and never as its model does."""
        name = dig(self.meta, "claudeCode", "mcpServer", "name")
        name = name or dig(self.meta, "gemini-cli", "mcp", "server_name")
        if self.meta.get("is_mcp_tool_call"):
            name = dig(self.raw_input, "server")
        return name if isinstance(name, str) else None

    @property
    def command(self) -> str | None:
        if self.kind != "execute" or self.server:
            return None
        match dig(self.raw_input, "command"):
            case [str(shell), "-c" | "-lc", str(line)] if shell.rpartition("/")[2] in SHELLS:
                return line
            case list(words):
                return shlex.join(map(str, words))
            case str(line):
                return line
        return self.title

    @property
    def paths(self) -> list[str]:
        return [each.path for each in (*self.locations, *self.diffs)]

    def __str__(self) -> str:
        return one_line(f"$ {self.command}" if self.command else self.title or self.kind)
