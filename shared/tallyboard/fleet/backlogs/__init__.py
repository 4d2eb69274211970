"""Another tracker's issues as tasks. An import from a file and a sync with a forge share this."""
