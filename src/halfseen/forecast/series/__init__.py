"""From a table of loads to arrays on a regular grid of times."""
