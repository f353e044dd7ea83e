"""Explicit vectors for Numba, and elementary functions on them."""
