"""Between torch modules and files: priors and checkpoints."""
