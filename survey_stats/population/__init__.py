"""Populations of areas, and the simulation that carries a fit into them."""
