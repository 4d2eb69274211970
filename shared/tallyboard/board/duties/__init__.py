"""Duties: jobs that one process does at a time."""
