"""One module for each command. Its docstring is the summary that `--help` shows."""
