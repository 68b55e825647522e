"""Policies for K separate arms, and for a continuum cut into bins."""
