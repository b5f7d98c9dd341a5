"""One file for each place where a scheduler keeps its state. `protocol` is their contract, `registry` their list."""
