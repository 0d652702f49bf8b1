"""The window and the first-run wizard."""
