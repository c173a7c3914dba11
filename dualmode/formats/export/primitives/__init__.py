"""Writing an op that has no rule, through the primitives of its kernel."""
