"""Choosing a lane for a request, with no model."""
