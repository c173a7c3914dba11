"""Writing a graph in another tool's format: one walk, over a few basic ops that each format spells in its own way."""
