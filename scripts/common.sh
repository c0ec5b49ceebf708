# shellcheck shell=bash
# What the scripts share: system packages, Python tools, CUDA headers and the build. Apart from
# apt's packages and ./configure, all that they make is in $build, which BUILD_DIR can name.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath -m "${BUILD_DIR:-$root/build}")
venv=$build/venv
jobs=${JOBS:-$(nproc)}

# shellcheck disable=SC2034 # for the scripts that source this file
build_packages=(gcc libc6-dev make autoconf automake libtool pkg-config
    libdw-dev libiberty-dev libjansson-dev libunwind-dev libzstd-dev)

# NVIDIA's wheels that hold the headers and libcupti of each CUDA release.
declare -A cuda_wheels=(
    [12.4]="nvidia-cuda-runtime-cu12==12.4.127 nvidia-cuda-cupti-cu12==12.4.127
            nvidia-cuda-nvcc-cu12==12.4.131 nvidia-nvtx-cu12==12.4.127"
    [12.8]="nvidia-cuda-runtime-cu12==12.8.90 nvidia-cuda-cupti-cu12==12.8.90
            nvidia-cuda-nvcc-cu12==12.8.93 nvidia-nvtx-cu12==12.8.90"
    [13.0]="nvidia-cuda-runtime==13.0.96 nvidia-cuda-cupti==13.0.85
            nvidia-cuda-crt==13.0.88 nvidia-nvtx==13.0.85"
    [13.5]="nvidia-cuda-runtime==13.5.76 nvidia-cuda-cupti==13.5.76
            nvidia-cuda-crt==13.5.79 nvidia-nvtx==13.5.76"
)

say() {
    printf '==> %s\n' "$*" >&2
}

die() {
    printf '%s: %s\n' "$0" "$*" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
    local output status=0
    output=$("$@" 2>&1) || status=$?
    [ "$status" -eq 0 ] || printf '%s\n' "$output" >&2
    return "$status"
}

is_installed() {
    [[ $(dpkg-query -W -f '${db:Status-Status} ' "$1" 2>/dev/null) == installed* ]]
}

can_sudo() {
    have sudo && { sudo -n true 2>/dev/null || { [ -t 0 ] && sudo -v; }; }
}

# install_packages NAME...: installs those that are missing. Where it cannot, it names them and
# goes on, since they may have come another way; configure stops at what is really absent.
install_packages() {
    if ! have apt-get; then
        say "There is no apt here. This needs the equivalents of these Debian packages: $*"
        return
    fi
    local name missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -y)
    for name; do
        is_installed "$name" || missing+=("$name")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    if [ "$EUID" -ne 0 ]; then
        if ! can_sudo; then
            say "Without root these packages cannot be installed: ${missing[*]}"
            say "Going on without them. docs/install.md has ways that need no root."
            return
        fi
        apt=(sudo "${apt[@]}")
    fi
    say "Installing ${missing[*]}"
    quietly "${apt[@]}" update || say "apt-get update failed; trying the lists that are here"
    quietly "${apt[@]}" install --no-install-recommends "${missing[@]}"
}

# pip_install ARGUMENT...: installs with the pip of the build folder's virtual environment.
pip_install() {
    if [ ! -x "$venv/bin/pip" ]; then
        python3 -c 'import ensurepip' 2>/dev/null || install_packages python3 python3-venv
        quietly python3 -m venv "$venv" || return
    fi
    quietly "$venv/bin/pip" install --disable-pip-version-check "$@"
}

# fetch_cuda RELEASE: makes $build/cuda-RELEASE, with include/ and lib/ like a toolkit.
fetch_cuda() {
    local folder=$build/cuda-$1 wheels part
    [ ! -d "$folder" ] || return 0
    say "Fetching the headers and libcupti of CUDA $1 from NVIDIA's wheels"
    read -rd '' -a wheels <<<"${cuda_wheels[$1]}" || true
    rm -rf "$folder.part"
    pip_install --no-deps --no-compile --target "$folder.part" "${wheels[@]}" || return
    for part in "$folder.part"/nvidia/*/{include,lib}; do
        cp -rf "$part" "$folder.part" || return
    done
    rm -rf "$folder.part/nvidia"
    mv "$folder.part" "$folder"
}

# The CUDA major version that the driver supports, or nothing where there is no GPU.
driver_cuda_major() {
    nvidia-smi -L 2>/dev/null | grep '^GPU ' >/dev/null || return 0
    nvidia-smi | sed -n 's/.*CUDA[A-Z ]* Version *: *\([0-9]*\).*/\1/p'
}

# The CUDA release to fetch: libcupti must not be of a newer major version than the driver.
cuda_release_for_driver() {
    if [ "$(driver_cuda_major)" = 12 ]; then echo 12.8; else echo 13.0; fi
}

# make_variable FOLDER NAME: a value that configure chose.
make_variable() {
    sed -n "s/^$2 = *//p" "$1/Makefile"
}

# configure_in FOLDER OPTION...: configures, unless that was done with the same options.
configure_in() {
    local folder=$1
    shift
    [ -x "$root/configure" ] || quietly "$root/autogen.sh"
    mkdir -p "$folder"
    if [ -f "$folder/Makefile" ] && [ "$(cat "$folder/options" 2>/dev/null)" = "$*" ]; then
        return
    fi
    (cd "$folder" && quietly "$root/configure" "$@")
    echo "$*" >"$folder/options"
}

# configure_with_cuda FOLDER OPTION...: the same, with fetched headers if the machine has none.
configure_with_cuda() {
    local folder=$1 release
    release=$(cuda_release_for_driver)
    if [[ ! -f $folder/Makefile || $(make_variable "$folder" CUDA_ROOT) != "$build"/* ]]; then
        configure_in "$@"
        [[ -z $(make_variable "$folder" CUDA_ROOT) && $HOSTTYPE == x86_64 ]] || return 0
    fi
    if fetch_cuda "$release"; then
        configure_in "$@" --with-cuda="$build/cuda-$release"
    else
        say "There are no CUDA headers, so only the viewer is built"
    fi
}

# make_in FOLDER ARGUMENT...
make_in() {
    make -s --no-print-directory -j"$jobs" -C "$@" LIBTOOLFLAGS=--silent
}

# run_unit_tests FOLDER [NAME=VALUE]...
run_unit_tests() {
    find "$1/tests" -name '*.trs' -delete
    make_in "$1" check-TESTS VERBOSE=1 "${@:2}"
}

# run_cli_tests FOLDER [PYTEST_OPTIONS [NAME=VALUE]...]: leaves the results in FOLDER/pytest.xml.
# The tests wait for half of their time, so each CPU gets two.
run_cli_tests() {
    make_in "$1" check-cli PYTEST="$venv/bin/python -m pytest" \
        PYTEST_FLAGS="-n $((jobs < 4 ? 2 * jobs : 8)) --junitxml=pytest.xml ${2-}" "${@:3}"
}
