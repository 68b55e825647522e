"""The graph that every network model reads: nodes, pair sets, and sparse and spectral helpers."""
