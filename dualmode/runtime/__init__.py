"""Running ops: on NumPy until work has repeated enough to pay for a compile, and then on XLA. Internal."""
