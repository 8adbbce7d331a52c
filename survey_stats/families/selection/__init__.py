"""The probit with sample selection."""
