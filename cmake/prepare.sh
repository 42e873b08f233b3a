# shellcheck shell=bash disable=SC2034
# What tests/run, examples/run and .ci/run share: installing packages and building.
# Sets $root to the checkout and $build to the build folder, which $BUILD may choose.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath -m "${BUILD:-$root/build}")

# Each entry is a Debian package, and the command, path or pkg-config module that shows it is present.
library_needs=(build-essential:cc ninja-build:ninja pkg-config:pkg-config lemon:lemon
    openmpi-bin:mpirun libopenmpi-dev:mpi.h liblz4-dev:liblz4.pc libxxhash-dev:libxxhash.pc
    libuv1-dev:libuv.pc libsodium-dev:libsodium.pc libutf8proc-dev:libutf8proc.pc
    libpcre2-dev:libpcre2-8.pc libisal-dev:libisal.pc libzstd-dev:libzstd.pc
    libsnappy-dev:snappy.pc
    zlib1g-dev:zlib.pc libjansson-dev:jansson.pc libedit-dev:libedit.pc)

is_present() {
    case $1 in
    *.pc) pkg-config --exists "${1%.pc}" 2>/dev/null ;;
    /*) [ -e "$1" ] ;;
    mpi.h) mpicc -E -include mpi.h -x c /dev/null >/dev/null 2>&1 ;;
    *) PATH=$PATH:/usr/sbin:/sbin command -v "$1" >/dev/null ;;
    esac
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# install_missing PACKAGE:PROOF...
install_missing() {
    local need missing=()
    for need; do
        is_present "${need#*:}" || missing+=("${need%%:*}")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    if ! is_present apt-get || { [ "$(id -u)" != 0 ] && ! is_present sudo; }; then
        echo "Install these packages (the names are Debian's), then run this again:" >&2
        echo "  ${missing[*]}" >&2
        exit 1
    fi
    echo "Installing ${missing[*]}" >&2
    # One unreachable source fails the update, but the others may have all that is needed.
    as_root apt-get update -qq >&2 || true
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get -o DPkg::Lock::Timeout=120 install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        echo "$output" >&2
        return 1
    }
}

# configure FOLDER [CMAKE_OPTION...]
configure() {
    local generator=()
    [ -f "$1/CMakeCache.txt" ] || generator=(-G Ninja)
    quietly cmake -S "$root" -B "$1" "${generator[@]}" "${@:2}"
}

# compile FOLDER [TARGET...]
compile() {
    local folder=$1
    shift
    echo "Building in $folder" >&2
    quietly cmake --build "$folder" --parallel "$(nproc)" --target "${@:-all}"
}

# Open MPI refuses to run as root without these.
allow_mpirun_as_root() {
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
}
