"""The command line: usage, printing, prompts and the one error handler."""
