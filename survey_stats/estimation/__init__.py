"""One optimiser and one sampler, and the fits that they return."""
