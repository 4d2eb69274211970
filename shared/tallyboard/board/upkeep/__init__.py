"""The sweep, and the operator's view of the board's health."""
