"""Runs gpuspin under PyTorch's profiler, which sees only its own process.

usage: kineto.py LIBGPUSPIN FOLDER GPUSPIN_ARGUMENT...
"""

import ctypes
import os
import sys
import threading
from typing import List

# The shell's status for a command that cannot run. It is no fault of the profiler.
CANNOT_START = 126


def cannot_start(reason: str) -> int:
    print(f"gpuspin: {reason}", file=sys.stderr)
    return CANNOT_START


def main(library: str, folder: str, arguments: List[str]) -> int:
    # Go needs a little static thread-local storage, and PyTorch's libraries may use it all.
    try:
        gpuspin = ctypes.CDLL(library)
    except OSError as error:
        return cannot_start(f"{sys.executable} cannot load gpuspin's library: {error}")
    try:
        import torch
        from torch.profiler import ProfilerActivity, profile, supported_activities
    except (ImportError, OSError) as error:
        return cannot_start(
            f"{sys.executable} cannot import PyTorch ({error}): install it, or name another Python with --profiler-path"
        )
    # PyTorch for ROCm calls its GPU activity CUDA too.
    gpu = ProfilerActivity.CUDA
    if gpu not in supported_activities():
        return cannot_start(f"PyTorch {torch.__version__} can profile no GPU here: install its build for CUDA or ROCm")
    print(f"gpuspin: tracing with PyTorch {torch.__version__}", file=sys.stderr, flush=True)

    profiler = profile(activities=[ProfilerActivity.CPU, gpu])
    collecting = True
    lock = threading.Lock()

    def set_collecting(on: bool) -> None:
        nonlocal collecting
        with lock:
            if on != collecting:
                collecting = on
                profiler.toggle_collection_dynamic(on, [gpu])

    control = ctypes.CFUNCTYPE(None, ctypes.c_bool)(set_collecting)
    if hasattr(profiler, "toggle_collection_dynamic"):
        gpuspin.gs_markers_use_control(control)
    else:
        print(f"gpuspin: the profiler of PyTorch {torch.__version__} cannot pause", file=sys.stderr)

    self_command = [sys.executable, os.path.abspath(__file__), library, folder]
    words = [os.fsencode(word) for word in self_command + arguments]
    with profiler:
        code: int = gpuspin.gpuspin_main(len(words), (ctypes.c_char_p * len(words))(*words), len(self_command))
    profiler.export_chrome_trace(os.path.join(folder, f"kineto-{os.getpid()}.json"))
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2], sys.argv[3:]))
