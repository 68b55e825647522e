"""A test of every node against the groups of its network."""
