"""Probabilistic linkage of people."""
