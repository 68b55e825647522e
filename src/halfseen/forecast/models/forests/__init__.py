"""Quantile forests, and what is stacked on them."""
