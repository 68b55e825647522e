"""Networks with untested pairs."""
