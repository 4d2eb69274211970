"""`tally work`: running a user's command on tasks, on the user's machine."""
