"""Events: each member's view of the journal."""
