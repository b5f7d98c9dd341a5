"""From a NestJS job's handler to the memory, data and locks that it touches, and so to where it must run."""
