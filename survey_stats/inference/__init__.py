"""What is concluded from fits and surveys: effects, predictions, comparisons and descriptives."""
