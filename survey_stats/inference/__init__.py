"""What is concluded from fits: so far, the diagnostics of a recursive model."""
