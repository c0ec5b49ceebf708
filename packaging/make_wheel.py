"""Packs an installed tree and the Python module as a wheel. Run by build-wheel, it makes the
portable one, which has the libraries that it needs too.

pip puts the gtrace executable itself in bin/, and the rest under the same prefix as `make install`
would. With --target it leaves out lib/, so libexec/ has all that a trace needs.
"""

import argparse
import base64
import hashlib
import json
import re
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
(VERSION,) = re.findall(r"AC_INIT\(\[gtrace\], \[(.*?)\]", (ROOT / "configure.ac").read_text())
STEM = f"gtrace_cuda-{VERSION}"
GLIBC = (2, 17)
TAG = f"py3-none-manylinux_{GLIBC[0]}_{GLIBC[1]}_x86_64"
SYSTEM_LIBRARY = re.compile(r"(libc|libdl|libm|libpthread|librt|ld-linux-x86-64)\.so\.\d")
LOADED_WITH_DLOPEN = ["libunwind.so.8", "libunwind-x86_64.so.8"]
LINKED_IN = ["libzstd.a"]
LICENCE_PREFACE = """\
gtrace and libgtrace.so link in GCC's C++ demangler, from libiberty. It is under the GPL, version 2
or later, with unlimited permission to link it into other programs and distribute them. The GPL,
which the LGPL also refers to, is at https://www.gnu.org/licenses/.

These libraries are conda-forge's builds, stripped and renamed. Its recipes name their sources.

"""
METADATA = f"""\
Metadata-Version: 2.1
Name: gtrace-cuda
Version: {VERSION}
Requires-Python: >=3.9
Summary: Finds the CUDA kernel and the line of code that failed, and profiles GPU work
Classifier: Environment :: GPU :: NVIDIA CUDA
Classifier: Operating System :: POSIX :: Linux
"""
ENTRY_POINTS = "[pytest11]\ngtrace = gtrace._pytest_plugin\n"


def output_of(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def private_name(soname: str) -> str:
    """A name that no library in the traced process or on LD_LIBRARY_PATH can have."""
    return "libgtrace-" + soname.removeprefix("lib")


class Bundle:
    """Copies of the toolchain's libraries in one folder, under private names."""

    def __init__(self, toolchain: Path, folder: Path) -> None:
        self.toolchain = toolchain
        self.folder = folder
        self.sonames: set[str] = set()
        folder.mkdir(parents=True)

    def patchelf(self, *arguments: object) -> str:
        return output_of(self.toolchain / "bin" / "patchelf", *arguments)

    def add(self, soname: str) -> None:
        if soname in self.sonames:
            return
        self.sonames.add(soname)
        copy = self.folder / private_name(soname)
        shutil.copy(self.toolchain / "lib" / soname, copy)
        output_of("strip", "--strip-unneeded", copy)
        self.patchelf("--set-soname", copy.name, copy)
        self.adopt(copy, "$ORIGIN")

    def adopt(self, binary: Path, runpath: str) -> None:
        """Bundles all that the binary needs, and points it at the copies."""
        for soname in self.patchelf("--print-needed", binary).split():
            if not SYSTEM_LIBRARY.fullmatch(soname):
                self.add(soname)
                self.patchelf("--replace-needed", soname, private_name(soname), binary)
        self.patchelf("--remove-rpath", binary)
        self.patchelf("--set-rpath", runpath, binary)
        check_glibc(binary)


def check_glibc(binary: Path) -> None:
    for version in re.findall(r"Name: GLIBC_(\S+)", output_of("readelf", "-VW", binary)):
        if not version[0].isdigit() or tuple(map(int, version.split("."))) > GLIBC:
            sys.exit(f"{binary} needs GLIBC_{version}, which the tag {TAG} does not promise")


def licences(toolchain: Path, libraries: set[str]) -> Iterator[tuple[str, bytes]]:
    """The licence files of the conda packages that the libraries came from, and an index."""
    index = LICENCE_PREFACE
    for record in sorted(toolchain.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        used = libraries & {Path(file).name for file in package["files"]}
        if not used:
            continue
        texts = files_below(Path(package["extracted_package_dir"], "info", "licenses"))
        if not texts:
            sys.exit(f"the conda package {package['name']} has no licence file")
        for text in texts:
            yield f"{package['name']}/{text.name}", text.read_bytes()
        index += f"{', '.join(sorted(used))}: {package['name']} {package['version']}"
        index += f" ({package['license']})\n"
    yield "README", index.encode()


def files_below(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def installed_files(tree: Path) -> Iterator[tuple[str, bytes]]:
    for path in files_below(tree):
        in_bin = path.parent == tree / "bin"
        name = f"scripts/{path.name}" if in_bin else f"data/{path.relative_to(tree)}"
        yield name, path.read_bytes()
        if path.name == "libgtrace.so":
            yield "data/libexec/libgtrace.so", path.read_bytes()


def record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def write_wheel(path: Path, members: dict[str, bytes], record: str) -> None:
    listing = "".join(record_line(*member) for member in members.items()) + f"{record},,\n"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, content in {**members, record: listing.encode()}.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if content.startswith(b"\x7fELF") else 0o100644) << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)


def pack(tree: Path, tag: str, licence_files: dict[str, bytes], output: Path) -> Path:
    module = ROOT / "src/python"
    members = {
        str(path.relative_to(module)): path.read_bytes()
        for path in files_below(module)
        if path.suffix in (".py", ".typed")
    }
    members.update({f"{STEM}.data/{name}": content for name, content in installed_files(tree)})
    wheel = f"Wheel-Version: 1.0\nGenerator: gtrace\nRoot-Is-Purelib: false\nTag: {tag}\n"
    information = {
        **{f"licenses/{name}": content for name, content in licence_files.items()},
        "METADATA": METADATA.encode(),
        "WHEEL": wheel.encode(),
        "entry_points.txt": ENTRY_POINTS.encode(),
    }
    members.update({f"{STEM}.dist-info/{name}": text for name, text in information.items()})
    output.mkdir(parents=True, exist_ok=True)
    path = output / f"{STEM}-{tag}.whl"
    write_wheel(path, members, f"{STEM}.dist-info/RECORD")
    return path


def bundle_libraries(tree: Path, toolchain: Path) -> set[str]:
    library = tree / "lib" / "libgtrace.so"
    bundle = Bundle(toolchain, tree / "libexec" / "gtrace")
    bundle.adopt(tree / "bin" / "gtrace", "$ORIGIN/../libexec/gtrace")
    bundle.adopt(library, "$ORIGIN/../libexec/gtrace")
    for soname in LOADED_WITH_DLOPEN:
        if private_name(soname).encode() not in library.read_bytes():
            sys.exit(f"{library} does not load {private_name(soname)}")
        bundle.add(soname)
    return bundle.sonames


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tree", type=Path, required=True, help="the prefix; changed in place")
    parser.add_argument("--toolchain", type=Path, required=True, help="the conda environment")
    parser.add_argument("--output", type=Path, required=True, help="the folder for the wheel")
    options = parser.parse_args()

    bundled = bundle_libraries(options.tree, options.toolchain)
    texts = dict(licences(options.toolchain, {*bundled, *LINKED_IN}))
    print(pack(options.tree, TAG, texts, options.output))


if __name__ == "__main__":
    main()
