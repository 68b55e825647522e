"""What theory says of a problem before any policy plays it: its lower bounds, and its class."""
