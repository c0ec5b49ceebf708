"""Captures stacks from Python, through the library that $PROBE_LIBRARY names."""

import ctypes
import os
import sys
import traceback
from collections import namedtuple

Site = namedtuple("Site", "id python sources native lender lender_count")

releasing = ctypes.CDLL(os.environ["PROBE_LIBRARY"])
holding = ctypes.PyDLL(os.environ["PROBE_LIBRARY"])
for library in (releasing, holding):
    library.probe_capture.restype = library.probe_capture_in_handler.restype = ctypes.c_void_p
releasing.probe_forward.restype = ctypes.c_void_p
releasing.probe_describe.restype = ctypes.c_char_p
releasing.probe_id.restype = ctypes.c_uint64
releasing.probe_time.restype = ctypes.c_double
releasing.probe_refuse_process_vm_readv.restype = ctypes.c_bool
releasing.probe_start()


def read(pointer):
    """Takes over the reference to a site. Frames are (file, line, function), innermost first."""
    pointer = ctypes.c_void_p(pointer)
    text = releasing.probe_describe(pointer).decode("utf-8", "surrogateescape")
    number = releasing.probe_id(pointer)
    releasing.probe_release(pointer)
    lender, *frames = [line.split("\t", 4) for line in text.split("\n")[:-1]]
    python = [frame for frame in frames if frame[0] == "python"]
    return Site(
        number,
        [(file, int(line), function) for _, file, line, function, _ in python],
        [frame[4] for frame in python],
        [(frame[1], frame[3]) for frame in frames if frame[0] == "native"],
        *map(int, lender),
    )


def forward_of(pointer):
    """Takes over the reference to a site, and gives its forward site's frames, or None."""
    forward = releasing.probe_forward(ctypes.c_void_p(pointer))
    releasing.probe_release(ctypes.c_void_p(pointer))
    return forward and read(forward).python


def here():
    """The caller's stack, according to Python."""
    frames = traceback.walk_stack(sys._getframe(1))
    return [(frame.f_code.co_filename, line or 0, frame.f_code.co_name) for frame, line in frames]


def check(depth=None):
    """Compares captures with Python's own view: first and repeated, GIL released and held."""
    for capture in [releasing.probe_capture] * 2 + [holding.probe_capture]:
        site, expected = read(capture()), here()
        assert site.python == expected[:depth], f"{site.python} != {expected}"
        assert site.lender == site.lender_count == 0
    return site


def run_tests(names):
    for name, test in list(names.items()):
        if name.startswith("test_"):
            test()
    print("passed", flush=True)
