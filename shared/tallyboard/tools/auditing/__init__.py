"""Checking a ledger or a receipt on the client, trusting the board for nothing."""
