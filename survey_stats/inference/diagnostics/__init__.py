"""How well a regression fits its rows, and which rows and terms sway it."""
