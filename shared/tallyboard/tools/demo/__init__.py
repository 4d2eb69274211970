"""`tally demo`: real workers on a temporary board."""
