"""Compiling takes seconds, for which a live camera would be blind and its arbiter taken to have hung."""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

from numba.core.dispatcher import Dispatcher

from tests.stage import Stage, box, ground, painted


def compiled():
    modules = [module for name, module in sys.modules.items() if name.startswith("foveate.")]
    kernels = [each for module in modules for each in vars(module).values() if isinstance(each, Dispatcher)]
    return {f"{kernel.py_func.__name__}{signature}" for kernel in kernels for signature in kernel.signatures}


def compiled_by_frames():
    stage, bright, dim = Stage({}, {}), ground(), ground() // 4
    before = compiled()
    stage.play(lambda now_s: [painted(own, box(100 + 60 * now_s, 300), box(900, 200)) for own in (bright, dim)], 4)
    return len(before), len(stage.objects(-2)), compiled() - before


def test_no_frame_waits_for_a_kernel_to_be_compiled():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        before, found, since = fresh.submit(compiled_by_frames).result()
    assert before and found == 2
    assert since == set()
