"""Labelling posts: the sheets on disk, and the samples of one piece of work."""
