"""The journal once sealed: its tree, checkpoints, proofs, receipts and redactions."""
