"""Probabilistic linkage of people, on Splink and DuckDB."""
