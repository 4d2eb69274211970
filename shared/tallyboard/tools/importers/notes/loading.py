"""Sending notes to the board, a batch at a time."""

from collections.abc import Callable
from typing import Any

from tallyboard.board.memory.writing import MAX_PER_BATCH
from tallyboard.client.client import Client
from tallyboard.core.kernel.fields import KIB, to_json
from tallyboard.tools.importers.notes.found import Note

BATCH_BYTES = 512 * KIB


def load(
    client: Client, notes: list[Note], project: str | None, progress: Callable[[int], None]
) -> int:
    """Returns how many were new."""
    created, size = 0, 0
    batch: list[Any] = []
    for number, note in enumerate(notes, 1):
        batch.append(note)
        size += len(to_json(note).encode())
        if len(batch) == MAX_PER_BATCH or size > BATCH_BYTES or number == len(notes):
            created += client.import_entries(entries=batch, project=project).created
            progress(len(batch))
            batch, size = [], 0
    return created
