"""G-, c- and Δ-optimal designs, each with a certificate of how near optimal it is."""
