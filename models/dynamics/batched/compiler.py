"""From LLVM IR to a function in memory, through a cache of machine code in the user's cache folder."""

import hashlib
import os
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

MAX_CACHE_BYTES = 500_000_000
DIGEST_BYTES = 32


@dataclass(frozen=True)
class Compiled:
    address: int
    engine: Any
    """Owns the memory at `address`."""


def cache_folder() -> Path | None:
    """`PHOSFLOW_CACHE`, else the user's cache folder. None if it cannot be made, or if others may write to it."""
    try:
        usual = {"darwin": "~/Library/Caches", "win32": os.environ.get("LOCALAPPDATA")}.get(sys.platform) or "~/.cache"
        root = os.environ.get("PHOSFLOW_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or usual) / "phosflow"
        folder = Path(root).expanduser() / "solvers"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder if _is_private(folder.stat()) else None
    except (OSError, RuntimeError):
        return None


def _is_private(status: os.stat_result) -> bool:
    return not hasattr(os, "getuid") or (status.st_uid == os.getuid() and not status.st_mode & 0o022)


def _digest(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


def _read(path: Path) -> bytes | None:
    """The code, unless the file is absent, damaged, or open to others."""
    with suppress(OSError), path.open("rb") as file:
        digest, code = file.read(DIGEST_BYTES), file.read()
        if _is_private(os.fstat(file.fileno())) and digest == _digest(path, code):
            return code
    return None


def _write(path: Path, code: bytes) -> None:
    """The file appears whole or not at all. A cache that cannot be written only costs time."""
    with suppress(OSError):
        with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".part", delete=False) as file:
            file.write(_digest(path, code) + code)
        Path(file.name).replace(path)
        total = 0
        for each in sorted(path.parent.iterdir(), key=lambda each: -each.stat().st_mtime):
            total += each.stat().st_size
            if total > MAX_CACHE_BYTES and each.suffix in (".code", ".part"):
                each.unlink()


def compile_step(ir: str) -> Compiled:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, cpu, features = llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    machine = llvm.Target.from_triple(triple).create_target_machine(cpu, features, opt=1, jit=True)
    key = repr((triple, cpu, features, llvmlite.__version__, llvm.llvm_version_info, ir))
    folder = cache_folder()
    path = folder and folder / f"{hashlib.sha256(key.encode()).hexdigest()}.code"
    context = llvm.create_context()

    def parsed(text: str) -> Any:
        module = llvm.parse_assembly(text, context)
        module.triple, module.data_layout = triple, str(machine.target_data)
        return module

    if not (code := path and _read(path)):
        code = machine.emit_object(parsed(ir))
        if path:
            _write(path, code)
    engine = llvm.create_mcjit_compiler(parsed(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return Compiled(engine.get_function_address("step"), engine)
