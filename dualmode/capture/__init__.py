"""From a Python callable to a graph: converting its syntax, merging its branches, following its state. Internal."""
