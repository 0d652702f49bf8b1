"""Rewrites a model so that no empty tensor reaches an operator that fails on one, and verifies the result."""
