"""R-style formulas, turned into frozen designs that replay on new data."""
