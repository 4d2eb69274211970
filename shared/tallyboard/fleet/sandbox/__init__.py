"""Running a command where it can reach only its workspace."""
