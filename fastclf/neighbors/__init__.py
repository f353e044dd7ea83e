"""Nearest-neighbour models. Import them from `fastclf`."""
