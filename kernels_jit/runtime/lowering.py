"""A leaner lowering pass, with which only code that Python calls becomes machine code.

Numba optimises a function and generates its machine code once for itself and again inside every caller:
three times for a tile in a task in a kernel. Here that is done once, and for blocks without LLVM's unrolling.
"""

from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

from kernels_jit.runtime.fallback import require


class _LinkedLibrary(JITCodeLibrary):
    """Code that is linked into its callers and never runs by itself."""

    left_unbuilt = False

    def _optimize_functions(self, module: Any) -> None:
        """Only enough to make it small. The caller optimises all that it links."""
        module.data_layout = self._codegen._data_layout
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_dead_code_elimination_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = self.left_unbuilt = True


class _CompactLower(Lower):
    def setup_function(self, description: Any) -> None:
        super().setup_function(description)
        self.function.attributes.add("optsize")
        if not self.flags.forceinline:
            self.function.attributes.add("noinline")


@register_pass(mutates_CFG=True, analysis_only=False)
class BlockLowering(NativeLowering):
    _name = "fastclf_block_lowering"
    lowering_class = _CompactLower

    def run_pass(self, state: Any) -> bool:
        state.lean_lowering = True  # so that the pipeline knows whose error it sees
        state.library = _LinkedLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        state.flags = state.flags.copy()  # Numba's own pipeline may need them as they were
        state.flags.no_compile = True
        super().run_pass(state)
        state.library.finalize()
        require(state.library.left_unbuilt and state.cr.cfunc is None, "Numba built a block's machine code")
        # Numba registers each function under a distinct builtin. This stand-in refuses a call from Python.
        entry = bytearray().copy
        state.cr = state.cr._replace(cfunc=entry)
        state.targetctx.insert_user_function(entry, state.cr.fndesc, [state.library])
        return True
