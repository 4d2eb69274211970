"""The one list of what has stopped and why."""
