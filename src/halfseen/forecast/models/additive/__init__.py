"""Additive models: spline bases, formulas and REML."""
