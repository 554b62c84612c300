"""Files to frames, and from there to choice data."""
