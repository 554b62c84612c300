"""One thin class for each model: its options, parameter names, start values and kernel."""
