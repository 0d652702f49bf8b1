"""Reads what is installed in a Python environment or an app folder. Runs none of its code."""
