"""The catalogue of packs, the choice among them, and their download and storage."""
