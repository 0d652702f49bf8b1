"""Runs the probe in a helper process and records what happened."""
