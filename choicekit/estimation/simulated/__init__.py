"""Maximising the mixed logit's simulated likelihood."""
