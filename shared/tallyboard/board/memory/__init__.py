"""Shared memory: entries, finding them, and keeping them consistent."""
