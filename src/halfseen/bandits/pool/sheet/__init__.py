"""From the table and the options to a search: its aims, outcomes, costs and columns."""
