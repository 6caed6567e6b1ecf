"""One module for each command. Its docstring is its help, and docopt reads the grammar from it."""
