"""`tally sync`: a forge's issues in, and comments and pull requests out."""
