"""Hooks for coding agents and for git. They import little, so that they start quickly."""
