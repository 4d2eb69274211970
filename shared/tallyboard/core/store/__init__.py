"""Atomic batches of SQL on a local file or a libSQL server."""
