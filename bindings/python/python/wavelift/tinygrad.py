"""wavelift as the compiler of tinygrad's AMD device: `import wavelift.tinygrad; wavelift.tinygrad.install()`."""

import re
from typing import Any

from tinygrad import device
from tinygrad.helpers import Target, amdgpu_disassemble
from tinygrad.renderer import Renderer
from tinygrad.renderer.llvmir import AMDLLVMRenderer
from tinygrad.runtime.autogen import amdgpu_kd, hsa
from tinygrad.runtime.ops_amd import AMDDevice
from tinygrad.runtime.support import compiler_llvm
from tinygrad.runtime.support.elf import elf_loader

import wavelift
from wavelift.compiler import check_client_options

# The launch registers that tinygrad leaves unset. Asking for one would also move those that it sets.
_UNSET_SGPRS = (
    hsa.AMD_KERNEL_CODE_PROPERTIES_ENABLE_SGPR_QUEUE_PTR
    | hsa.AMD_KERNEL_CODE_PROPERTIES_ENABLE_SGPR_DISPATCH_ID
    | hsa.AMD_KERNEL_CODE_PROPERTIES_ENABLE_SGPR_FLAT_SCRATCH_INIT
    | hsa.AMD_KERNEL_CODE_PROPERTIES_ENABLE_SGPR_PRIVATE_SEGMENT_SIZE
)

# A helper function as tinygrad writes it. It is exported, though nothing links to it, and so a call would go through an
# address that tinygrad's loader does not set. An internal one is inlined, or at -O0 called directly.
_HELPER = re.compile(r"^define (?=(?!amdgpu_kernel )\S+ @)", re.MULTILINE)

# What `install` was last given.
_options: dict[str, Any] = {}


def install(**options: Any) -> None:
    """Has tinygrad compile its AMD kernels with wavelift and these options of `wavelift.compile`.

    Call it before the device opens. A renderer that `DEV` names, as in `DEV=AMD:HIP`, still wins.
    """
    check_client_options(options)
    if any(name.partition(":")[0] == "AMD" for name in device.Device._opened_devices):
        if compiler_llvm.AMDLLVMCompiler is Compiler and options == _options:  # type: ignore[comparison-overlap]
            return
        raise RuntimeError("tinygrad's AMD device is already open: call wavelift.tinygrad.install() before it is used")
    _patch(options)


class Compiler(device.Compiler):
    """What stands in for `AMDLLVMCompiler`. It has no disk cache, since a compile costs about as much as a look-up."""

    def __init__(self, arch: str) -> None:
        super().__init__(cachekey=None)
        self.arch = arch
        # tinygrad's barriers and launches assume that a workgroup stays on one compute unit.
        self.options = {**_options, "mattr": f"{_options.get('mattr', '')},+cumode"}

    def compile(self, src: str) -> bytes:
        try:
            compiled = wavelift.compile(_HELPER.sub("define internal ", src), self.arch, **self.options)
        except (wavelift.CompileError, ValueError) as error:
            raise device.CompileError(f"wavelift: {error}") from error
        if fault := _why_not_loadable(compiled):
            raise device.CompileError(f"wavelift: tinygrad cannot load {fault}")
        return bytes(compiled)

    def disassemble(self, lib: bytes) -> None:
        amdgpu_disassemble(lib)


def _why_not_loadable(compiled: wavelift.Compiled) -> str | None:
    """tinygrad renders none of these, but its loader would run them wrongly if they came from custom source."""
    if len(compiled.signatures) != 1:
        return f"a module of {len(compiled.signatures)} kernels"
    code = bytes(compiled)
    if b"\0.rela.dyn\0" in code or b"\0.bss\0" in code:
        return "variables that start as zeros, or addresses that are only known at load time"
    _, sections, _ = elf_loader(code)
    constants = next(section.content for section in sections if section.name == ".rodata")
    descriptor = amdgpu_kd.llvm_amdhsa_kernel_descriptor_t.from_buffer_copy(constants)
    if descriptor.kernel_code_properties & _UNSET_SGPRS or descriptor.kernarg_preload:
        return "a kernel that needs launch registers beyond the private segment, the dispatch and the arguments"
    return None


def _patch(options: dict[str, Any]) -> None:
    global _options
    _options = options
    compiler_llvm.AMDLLVMCompiler = Compiler  # type: ignore[assignment, misc]
    AMDLLVMRenderer.__reduce__ = _reduce_renderer  # type: ignore[method-assign, assignment]
    AMDDevice.renderer = property(_select_renderer)  # type: ignore[method-assign, assignment]


def _reduce_renderer(renderer: AMDLLVMRenderer) -> tuple[Any, ...]:
    """tinygrad pickles renderers to compile in fresh processes, which have not run the user's `install`."""
    return _restore_renderer, (type(renderer), renderer.target, _options)


def _restore_renderer(kind: type[AMDLLVMRenderer], target: Target, options: dict[str, Any]) -> AMDLLVMRenderer:
    _patch(options)
    return kind(target)


def _select_renderer(amd: AMDDevice) -> Renderer:
    """Unless `DEV` names a renderer, tinygrad takes the first that it can set up, and HIP's stands before this one."""
    amd.renderers.sort(key=lambda renderer: renderer is not AMDLLVMRenderer)
    return amd._select_renderer()
