"""Choosing the arm by what is known about each user."""
