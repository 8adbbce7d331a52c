"""One table model, its renderers and the plot style. Knows no statistics."""
