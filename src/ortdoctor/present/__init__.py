"""Turns a workflow's result into words or JSON, for the command line, the window and the library alike."""
