"""Runs a user's program, and gathers what the system and the program's own Python show of it."""
