"""The command line: arguments, progress and printing. Each command imports only what it needs."""
