"""Reading the board in few tokens: a brief, and the context of some files."""
