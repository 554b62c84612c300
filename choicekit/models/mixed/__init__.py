"""The mixed logit."""
