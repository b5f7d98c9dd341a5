"""One file a command group: read options, call, print."""
