"""Python imports this at its start. It takes effect in a process that imports torch."""

import ctypes
import sys
import time
import timeit


class WhenTorchLoads:
    def find_spec(self, name, *_):
        if name != "torch._meta_registrations":  # One of the last that torch imports.
            return
        sys.modules["torch._C"]._set_cudnn_enabled(False)  # The stub has no cuDNN.
        sys.modules["torch._C"]._set_sdp_use_cudnn(False)
        __import__("stub_convolutions")
        now = ctypes.PyDLL("libcuda.so.1").stub_now
        now.restype = ctypes.c_double
        time.perf_counter = timeit.default_timer = lambda: now()


sys.meta_path.insert(0, WhenTorchLoads())
