"""How each op is written in basic ops. `portable` gathers the rules."""
