"""Figures, and the pages made of them. It knows nothing of the three fields."""
