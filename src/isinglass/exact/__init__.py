"""Exact solvers. Each knows its cost before it allocates, and leaves out the model's offset."""
