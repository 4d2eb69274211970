"""Putting Tallyboard into other programs' config files, and taking it out again."""
