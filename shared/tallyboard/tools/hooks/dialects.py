"""What each coding agent sends to a hook, and what it understands in reply."""

import re
from pathlib import Path
from typing import Any

MAX_CONTEXT = 10_000

_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\r?$", re.MULTILINE)


class Event:
    """Claude Code's form, which Codex shares. Gemini CLI and Cursor are known by their names."""

    def __init__(self, document: dict[str, Any], usual_name: str) -> None:
        self._document = document
        self.name: str = document.get("hook_event_name") or usual_name
        self.session_id = str(document.get("conversation_id") or document["session_id"])
        self.subagent = str(document.get("agent_id") or "")
        """A subagent has its parent's session id, but nothing that its parent was told."""
        self.folder = Path(document.get("cwd") or (document.get("workspace_roots") or ["."])[0])
        self._is_cursors = self.name[0].islower()
        # Two of them take context only after a tool has run, so the hook is called then too.
        self.may_tell = self.name not in ("BeforeTool", "preToolUse")
        self.may_deny = self.name not in ("AfterTool", "postToolUse")

    def files(self) -> list[str]:
        given = self._document.get("tool_input") or {}
        named = [given[name] for name in ("file_path", "notebook_path", "path") if given.get(name)]
        return [*named, *_PATCHED.findall(given.get("command") or "")]

    def telling(self, text: str, variables: dict[str, str] | None = None) -> dict[str, Any]:
        if self._is_cursors:
            said = {"additional_context": text[:MAX_CONTEXT], "env": variables}
            return {name: value for name, value in said.items() if value}
        return self._specific(additionalContext=text[:MAX_CONTEXT]) if text else {}

    def denying(self, reason: str) -> dict[str, Any]:
        """There is no counterpart that allows: that would skip the user's own prompt."""
        if self._is_cursors:
            return {"permission": "deny", "user_message": reason, "agent_message": reason}
        if self.name == "BeforeTool":
            return {"decision": "deny", "reason": reason}
        return self._specific(permissionDecision="deny", permissionDecisionReason=reason)

    def _specific(self, **fields: str) -> dict[str, Any]:
        return {"hookSpecificOutput": {"hookEventName": self.name, **fields}}
