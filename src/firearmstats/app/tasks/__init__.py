"""What a worker process does for the app. A task yields plain data, as soon as each part is known."""
