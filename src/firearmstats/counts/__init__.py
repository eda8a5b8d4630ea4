"""Series of counts: periods, seasons and the count likelihood."""
