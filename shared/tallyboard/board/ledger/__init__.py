"""The journal once sealed: its tree, checkpoints, proofs, receipts and redactions."""

ROWS_PER_STEP = 2000
"""How many rows one batch seals."""
