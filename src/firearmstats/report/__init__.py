"""Results as offline pages and folders of files."""
