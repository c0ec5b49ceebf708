"""The versions of Python that are on PATH, under pyenv or in $TEST_PYTHONS (a path list)."""

import json
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

SUPPORTED = [f"3.{minor}" for minor in range(9, 16)]
SANITIZED = {"asan": ["3.9", "3.12"], "tsan": ["3.12"]}
DESCRIBE = """import json, sys, sysconfig
print(json.dumps({**sysconfig.get_config_vars(), "executable": sys.executable}))"""


@cache
def find_python(version):
    """The build settings of an interpreter of this version, such as 3.12 or 3.14t, or None."""
    name = f"python{version}"
    listed = filter(None, os.environ.get("TEST_PYTHONS", "").split(":"))
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    beside_listed = [Path(path).with_name(name) for path in listed]
    for path in [*beside_listed, *pyenv.glob(f"versions/*/bin/{name}"), shutil.which(name)]:
        if path and os.access(path, os.X_OK):
            result = subprocess.run([path, "-S", "-c", DESCRIBE], capture_output=True)
            if result.returncode == 0 and json.loads(result.stdout)["LDVERSION"] == version:
                return json.loads(result.stdout)
    return None


def in_each(versions):
    return pytest.mark.parametrize("python", versions, indirect=True)
