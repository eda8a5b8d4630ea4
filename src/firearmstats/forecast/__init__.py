"""What comes next: models of a series of counts, compared fairly and combined."""
