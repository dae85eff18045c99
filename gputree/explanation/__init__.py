"""A fitted tree as words and pictures."""
