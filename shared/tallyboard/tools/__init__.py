"""What people and coding agents run: the command, the console, hooks and importers."""
