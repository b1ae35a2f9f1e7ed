"""Between torch modules and priors' files."""
