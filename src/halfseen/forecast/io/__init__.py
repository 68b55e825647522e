"""Tables of loads and of experts, from typed columns to series."""
