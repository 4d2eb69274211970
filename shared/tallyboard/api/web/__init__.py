"""The board over HTTP. This package translates; the rules are in the operations."""
