"""One likelihood a file: arrays in, arrays out, no pandas and no names."""
