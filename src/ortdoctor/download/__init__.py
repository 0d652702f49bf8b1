"""Finds archives on an index, fetches and verifies them, and unpacks them safely."""
