"""The versions that a board reports."""

VERSION = "0.1.0"
PROTOCOL = "agent-board/1"
