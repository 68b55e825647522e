"""Files and Python objects to a PartialGraph."""
