"""What every operation shares: its declaration, its caller, its batch and its answer."""
