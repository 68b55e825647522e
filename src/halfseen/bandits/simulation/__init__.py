"""Simulated environments, and the loop that plays policies against them."""
