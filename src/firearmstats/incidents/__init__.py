"""Incident lists and tables of counts: reading, counting and exploring them."""
