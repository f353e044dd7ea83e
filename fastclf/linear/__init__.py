"""Linear models. Import them from `fastclf`."""
