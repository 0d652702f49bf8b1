"""Mends a target: chooses the cheapest correct plan, stages its files, and swaps them in under an undo journal."""
