"""Kernel machines. Import them from `fastclf`."""
