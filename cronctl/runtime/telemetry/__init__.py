"""What the scheduler tells the outside: monitor pings, metrics, spans and logs."""
