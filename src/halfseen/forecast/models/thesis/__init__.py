"""The recipe of the thesis: additive models, stacked quantile forests and ML-Poly."""
