"""The places of a selection model's two equations."""

OUTCOME, SELECTION = 0, 1
