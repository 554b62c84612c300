"""Formulas to arrays, replayable on new data."""
