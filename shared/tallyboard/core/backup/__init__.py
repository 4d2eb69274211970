"""Exporting a whole board and restoring it, whatever tables it has."""
