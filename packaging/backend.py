"""The build backend for pip, uv and pipx. It builds with autotools, on this machine's libraries."""

from __future__ import annotations

import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import make_wheel

PACKAGES = (
    "gcc libc6-dev make autoconf automake libtool pkg-config "
    "libdw-dev libiberty-dev libjansson-dev libunwind-dev libzstd-dev"
)


def stop_for(missing: str) -> None:
    sys.exit(
        f"gtrace cannot be built here: {missing} was not found. On Debian or Ubuntu, run\n"
        f"    sudo apt-get install {PACKAGES}\n"
        "Without root, install the portable wheel instead; see docs/install.md."
    )


def run(*command: object, folder: Path) -> None:
    """Says nothing unless it fails."""
    words = [str(word) for word in command]
    result = subprocess.run(
        words, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    )
    if result.returncode:
        missing = re.search(r"configure: error: (.*) was not found", result.stdout)
        if missing:
            stop_for(missing[1])
        sys.exit(f"{result.stdout[-4000:]}\ngtrace could not be built: {words[0]} failed")


def configure(work: Path, *options: str) -> Path:
    """Works on a copy, which leaves the user's folder as it is."""
    source = work / "source"
    unwanted = {".git", "dist", "autom4te.cache", "config.status"}

    def leave_out(folder: str, names: list[str]) -> list[str]:
        """Other builds, and virtual environments."""
        return [
            name
            for name in names
            if name in unwanted
            or (folder == "." and name.startswith("build") and name != "build-aux")
            or Path(folder, name, "pyvenv.cfg").exists()
            or name.endswith((".o", ".lo", ".la"))
        ]

    shutil.copytree(".", source, symlinks=True, ignore=leave_out)
    is_generated = (source / "configure").exists()
    generators = [] if is_generated else ["autoreconf", "automake", "libtoolize", "pkg-config"]
    for tool in [os.environ.get("CC", "cc").split()[0], "make", *generators]:
        if not shutil.which(tool):
            stop_for(tool)
    if not is_generated:
        run("sh", "autogen.sh", folder=source)
    run("sh", "configure", "--disable-dependency-tracking", *options, folder=source)
    return source


def cuda_option(work: Path) -> list[str]:
    """With no headers from NVIDIA's wheels, as without build isolation, configure looks itself."""
    if platform.machine() != "x86_64":
        return ["--without-cuda"]
    for folder in map(Path, sys.path):
        if (folder / "nvidia/cu13/include/cupti.h").exists():
            # Under a name with no spaces, which make could not pass on.
            (work / "cuda").symlink_to((folder / "nvidia/cu13").resolve())
            return ["--with-cuda=../cuda"]
    return ["--with-cuda"]


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        source = configure(work, "--prefix=/usr", "--libdir=/usr/lib", *cuda_option(work))
        jobs = len(os.sched_getaffinity(0))
        run("make", f"-j{jobs}", "install", f"DESTDIR={work}/stage", folder=source)
        tag = f"py3-none-linux_{platform.machine()}"
        return make_wheel.pack(work / "stage/usr", tag, {}, Path(wheel_directory)).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    with tempfile.TemporaryDirectory() as name:
        source = configure(Path(name), "--without-cuda")
        run("make", "distdir", folder=source)
        folder = source / f"gtrace-{make_wheel.VERSION}"
        (folder / "PKG-INFO").write_text(make_wheel.METADATA)
        with tarfile.open(Path(sdist_directory, f"{make_wheel.STEM}.tar.gz"), "w:gz") as archive:
            archive.add(folder, make_wheel.STEM)
    return f"{make_wheel.STEM}.tar.gz"
