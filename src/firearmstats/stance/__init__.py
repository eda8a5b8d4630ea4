"""How the public reacted: from an archive of posts to corrected shares of each stance."""
