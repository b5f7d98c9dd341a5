"""BullMQ's schedules in Redis, and the rules that judge them."""
