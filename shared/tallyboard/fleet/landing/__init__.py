"""The lander: it puts approved changes on the base, once they pass the check together."""
