"""Running a whole plan from one command."""
