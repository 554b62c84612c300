"""Scores on cases that the model was not fitted to."""
