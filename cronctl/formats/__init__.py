"""File formats that more than one part reads."""
