"""The choice of a batch, and what the rest of a search should bring."""
