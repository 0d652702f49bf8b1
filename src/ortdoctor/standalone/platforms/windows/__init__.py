"""Windows. What each function is for is said in `posix/`."""
