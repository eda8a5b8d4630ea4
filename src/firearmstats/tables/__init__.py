"""The one table reader, and the conversion of its text to numbers and dates."""
