"""How near two nodes lie: paths between them, and samples and lists of the pairs that have some."""
