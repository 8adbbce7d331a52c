"""Learners from formulas: tuning, evaluation on unseen rows, and repeated experiments."""
