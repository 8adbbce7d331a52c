"""Figures and the report document."""
