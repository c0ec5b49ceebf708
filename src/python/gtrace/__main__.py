"""`python -m gtrace` is the gtrace command."""

import os
import signal
import sys

from . import _native

# Python ignores these, and a traced command would inherit that.
for number in signal.SIGPIPE, signal.SIGXFSZ:
    signal.signal(number, signal.SIG_DFL)
try:
    os.execv(_native.command(), ["gtrace", *sys.argv[1:]])
except RuntimeError as error:
    sys.exit(f"gtrace: {error}")
