"""Learners that take one observation at a time: aggregation rules and Kalman filters."""
