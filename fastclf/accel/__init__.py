"""Unedited scikit-learn code on fastclf's solvers. docs/accel.md says what runs where."""

from typing import Any

from fastclf.accel import _patching

__all__ = ["install", "uninstall"]


def install() -> None:
    """From now on scikit-learn's estimators, also those already made, run on our solvers where they can."""
    _patching.install()


def uninstall() -> None:
    """Give scikit-learn its own methods back. Models that were fitted meanwhile keep working."""
    _patching.uninstall()


def load_ipython_extension(shell: Any) -> None:
    install()


def unload_ipython_extension(shell: Any) -> None:
    uninstall()
