"""The agent reviewer."""
