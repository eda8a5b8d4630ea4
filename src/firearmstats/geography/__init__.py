"""US states and their populations."""
