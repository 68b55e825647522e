"""A fitted forecaster in a file."""
