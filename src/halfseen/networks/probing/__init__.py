"""Which untested pairs to test next."""
