"""One file's facts: ELF, PE and NVIDIA fat binaries. Files are read, never loaded."""
