"""Expression and dialect to fire times and words."""
