"""Shares, elasticities, scenarios and pricing."""
