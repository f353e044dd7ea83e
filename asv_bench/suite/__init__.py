"""The asv suite. It runs on old commits too, so it uses only fastclf's public names, or else skips.

asv imports this package once and forks for each benchmark. Old commits run on one thread in a child forked after
their import, so only `_library.public` imports fastclf, in the child.
"""

import hashlib
import os
import sysconfig
from importlib import import_module
from pathlib import Path


def _kernels_digest() -> str:
    sources = sorted(Path(sysconfig.get_path("purelib"), "kernels_jit").rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]


# A cache holds one version of the kernels, so commits that take turns in one would compile at every turn.
if os.environ.get("ASV_ENV_TYPE") == "virtualenv":
    os.environ["NUMBA_CACHE_DIR"] = os.path.join(os.environ["ASV_ENV_DIR"], "kernels", _kernels_digest())

# Most of fastclf's import, paid before the forks.
for _name in "numba", "sklearn.metrics", "sklearn.model_selection":
    import_module(_name)
