"""Choose T of N items, each at most once."""
