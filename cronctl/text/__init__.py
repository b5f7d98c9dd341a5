"""Text for and from people: counts, durations, times, secrets and progress."""
