"""Tests, ratios, comparisons and validation, as plain functions of results."""
