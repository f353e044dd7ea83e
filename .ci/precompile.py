"""Adds machine code to a plain wheel of fastclf, which must also be installed. `.ci/wheel` runs it.

The warm-up jobs run on this CPU, and show which kernels are needed. Those are then compiled for each target without
being run, so this CPU need not have any target's instructions.
"""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

from joblib import Parallel, cpu_count, delayed

from fastclf.cli._warmup_jobs import FAMILIES, FORMATS, MatrixFormat, warm_up
from kernels_jit.runtime import compile_launcher, pipelines
from kernels_jit.runtime.cache import SHIPPED_FOLDER, shipped_name
from kernels_jit.runtime.cpu import TARGETS, Target
from kernels_jit.runtime.helpers import helpers


def _kernels_of(family: str, form: MatrixFormat) -> set[tuple]:
    with warnings.catch_warnings(action="ignore"):
        warm_up(family, form)
    compile_launcher()
    # Through the module, since joblib would send its workers a copy of a global.
    return {(*key, arguments) for key, entry in pipelines.ENTRY_POINTS.items() for arguments in entry.signatures}


def _compile_for(target: Target, kernels: set[tuple], folder: Path) -> None:
    folder.mkdir(parents=True)
    with TemporaryDirectory() as cache:
        variables = {"NUMBA_CACHE_DIR": cache, "NUMBA_CPU_NAME": target.cpu, "NUMBA_CPU_FEATURES": target.features}
        with helpers(cpu_count(), **variables) as compile_kernel:
            futures = {kernel: compile_kernel(kernel) for kernel in sorted(kernels, key=str)}
            if failed := [kernel[:2] for kernel, future in futures.items() if not future.result()]:
                sys.exit(f"These kernels did not compile for {target.name}: {failed}")
        for entry in Path(cache).rglob("*.jit"):
            shutil.copy(entry, folder / shipped_name(entry.name))
    if (count := len(os.listdir(folder))) < len(kernels):
        sys.exit(f"Only {count} of {len(kernels)} kernels were saved for {target.name}.")
    print(f"{target.name}: {count} kernels", flush=True)


def _tag() -> str:
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    system = sysconfig.get_platform().replace("-", "_").replace(".", "_")
    # The code is linked when it is loaded, and asks for no version of any symbol.
    if platform.libc_ver()[0] == "glibc":
        system = system.replace("linux", "manylinux_2_17")
    elif sys.platform == "darwin":  # an interpreter for two architectures compiles for one
        system = f"macosx_11_0_{platform.machine()}"
    return f"{python}-{python}{getattr(sys, 'abiflags', '')}-{system}"


def _wheel(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "wheel", *map(str, arguments)], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=FAMILIES, default=FAMILIES, help="these families alone")
    given = parser.parse_args()
    if not TARGETS:
        sys.exit(f"There are no targets for {platform.machine()}.")
    jobs = (delayed(_kernels_of)(family, form) for form in FORMATS for family in given.only)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")  # as in `fastclf warmup`
        kernels = set().union(*Parallel(-1, batch_size=1)(jobs))
    with TemporaryDirectory() as folder:
        _wheel("unpack", given.wheel, "--dest", folder)
        (tree,) = Path(folder).iterdir()
        for target in TARGETS:
            _compile_for(target, kernels, tree / "kernels_jit" / SHIPPED_FOLDER / target.name)
        (record,) = tree.glob("*.dist-info/WHEEL")
        record.write_text(record.read_text().replace("Purelib: true", "Purelib: false").replace("py3-none-any", _tag()))
        _wheel("pack", tree, "--dest-dir", given.folder)


if __name__ == "__main__":
    main()
