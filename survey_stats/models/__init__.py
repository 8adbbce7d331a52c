"""The Fit contract and the maximum-likelihood models."""
