"""Other libraries' models, one module for each; imported on first use."""
