"""The rules of `role check`: on one process's variables, on the processes together, and on their logs."""
