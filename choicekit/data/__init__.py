"""Frames to validated choice data."""
