"""Maximising a kernel over blocks, and the checks and covariances that go with it."""
