"""A model's contract, hazards and repairs."""
