"""What the file of a saved fit holds."""
