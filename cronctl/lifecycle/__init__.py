"""Per-tenant daily passes and their replay."""
