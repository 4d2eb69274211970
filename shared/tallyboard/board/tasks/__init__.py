"""Tasks, with their leases, deliveries, verdicts and artifacts."""
