"""Runs a script, and then lists each process's GPU memory: measured.py SCRIPT [ARGUMENT...]"""

import runpy
import subprocess
import sys

del sys.argv[0]
still_held = runpy.run_path(sys.argv[0], run_name="__main__")
query = ["nvidia-smi", "--query-compute-apps=pid,used_memory", "--format=csv,noheader"]
subprocess.run(["env", "-u", "CUDA_INJECTION64_PATH", *query], stdout=sys.stderr)
