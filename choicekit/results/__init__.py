"""The fitted model, and what it saves."""
