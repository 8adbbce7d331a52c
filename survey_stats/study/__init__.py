"""The study file: its schema and its runner."""
