"""The model, results, labels, seeds and errors."""
