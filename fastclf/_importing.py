"""A quicker import."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_collections() -> Iterator[None]:
    """Imports make many objects and no garbage, and the collector's walks over them take a tenth of their time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # or the program's own frozen objects would thaw
            # This moves all to the oldest generation, without the two walks that would otherwise come at once.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()
