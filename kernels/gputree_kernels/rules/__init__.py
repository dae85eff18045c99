"""The decisions that make a tree, for large and small nodes and for every processor."""
