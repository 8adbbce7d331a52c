"""All that is particular to the United States."""
