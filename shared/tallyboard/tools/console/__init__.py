"""The operator's console: a local web app that reads any board through the client."""
