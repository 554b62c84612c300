"""The nested logit."""
