"""Files and frames to validated choice data."""
