"""Tests and intervals for any expression of coefficients, effects or predictions."""
