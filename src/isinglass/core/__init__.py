"""What every layer shares: the model, the results, the errors and the running of work."""
