"""Git: the base, a task's branch, and the worktrees that commands run in."""
