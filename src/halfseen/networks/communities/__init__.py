"""Communities: groups with more links inside them than between them."""
