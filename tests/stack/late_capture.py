"""A daemon thread begins a capture, and finishes it after Python has freed the thread's state."""

import os
import sys
import threading

import probe


class Late:
    def __del__(self, finish=probe.releasing.probe_await_late_capture, write=os.write):
        finish()
        write(1, b"captured\n")


sys.late = Late()
nth = int(sys.argv[1])
threading.Thread(target=probe.releasing.probe_capture_late, args=[nth], daemon=True).start()
probe.releasing.probe_await_standstill()
