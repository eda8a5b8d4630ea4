"""Firearm suicide after a handgun purchase: from restricted records to a report that can be shared."""
