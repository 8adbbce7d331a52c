"""What a model is before it is fitted: the family contract, its quantities, its specification."""
