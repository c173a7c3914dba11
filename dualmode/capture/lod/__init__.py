"""Recording work on sequences that are laid end to end. Programs and the reader of Paddle's files share it."""
