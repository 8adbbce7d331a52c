"""The file formats behind `read`."""
