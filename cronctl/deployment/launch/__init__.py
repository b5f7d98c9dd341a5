"""From a container's start command to the programs that it runs, and how many processes each has."""
