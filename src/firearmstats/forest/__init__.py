"""A balanced random forest for rare outcomes. It takes arrays and knows nothing of what they mean."""
