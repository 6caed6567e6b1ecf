"""States, transitions, verdicts, retry policy and errors. Nothing here does I/O."""
