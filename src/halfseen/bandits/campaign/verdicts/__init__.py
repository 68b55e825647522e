"""Which arm is better, and how surely: pure functions of sums over periods."""
