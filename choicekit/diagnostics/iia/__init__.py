"""The test of independence of irrelevant alternatives."""
