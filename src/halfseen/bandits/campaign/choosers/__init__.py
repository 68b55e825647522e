"""The ways in which a campaign chooses arms. Each keeps its state in arrays."""
