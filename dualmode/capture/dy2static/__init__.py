"""Rewriting Python so that its branches and loops can depend on tensors. Internal."""
