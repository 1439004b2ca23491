"""The verbs: they check their arguments, choose a method, and put the pieces together."""
