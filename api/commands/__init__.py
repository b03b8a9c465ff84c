"""One module for each command: open what it names, compute, and store."""
