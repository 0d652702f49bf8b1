"""Linux, and as far as it goes any other system that is not Windows."""
