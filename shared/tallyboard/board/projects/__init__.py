"""Projects: the names that tasks are grouped under."""
