"""The kinds of regression, a file or folder each, and their registry."""
