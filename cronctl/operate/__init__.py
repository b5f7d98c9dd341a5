"""What stored state means, and which writes are safe. Policy only: it knows no SQL and no Redis."""
