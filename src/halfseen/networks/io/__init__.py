"""Networks in and out: each format is read into a `Listing`, and that is assembled into a graph."""
