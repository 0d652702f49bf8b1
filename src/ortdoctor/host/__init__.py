"""This machine's facts: GPUs, the driver, library search, Python environments and app folders."""
