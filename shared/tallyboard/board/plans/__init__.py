"""Plans, runs, campaigns, gates and budgets."""
