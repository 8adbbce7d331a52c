"""Areas: their levels, names, outlines and locations."""
