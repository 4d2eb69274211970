"""Old notes as entries: from Markdown, from JSONL, and from the `memory` lines of a beads file."""
