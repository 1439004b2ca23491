"""Compiled loops over plain arrays. They check nothing and do no I/O."""
