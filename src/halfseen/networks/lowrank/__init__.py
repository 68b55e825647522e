"""Low-rank completion and the robust low-rank model, on one sparse + low-rank operator."""
