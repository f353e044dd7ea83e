"""Passes over X for linear models."""
