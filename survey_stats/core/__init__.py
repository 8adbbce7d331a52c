"""Errors, limits, seeds and the way answers are compared: what every other folder shares."""
