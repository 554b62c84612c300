"""The latent-class logit."""
