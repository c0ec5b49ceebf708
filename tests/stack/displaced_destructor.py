"""Takes gtrace's wrapper off the code type's destructor, as another tool might."""

import ctypes
import importlib
import sys
import types

slot = ctypes.c_void_p.from_address(id(types.CodeType) + 48)
original = slot.value
own_frames = importlib.import_module("own_frames")
own_frames.check()
assert (slot.value != original) == (sys.version_info < (3, 12))
slot.value = original
own_frames.test_a_reused_address_is_not_mistaken_for_the_old_code()
print("passed")
