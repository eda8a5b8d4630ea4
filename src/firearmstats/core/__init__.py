"""What every study shares: results, errors, wording, safe writing and the parallel map."""
