"""The versions that a board reports."""

VERSION = "0.2.0"
PROTOCOL = "agent-board/1"
