# shellcheck shell=bash
# shellcheck disable=SC2034 # the variables are for the scripts that source this file
# What the scripts share: the list of packages, installing them, and building. Sourcing it enters the checkout.
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

build_packages=(gcc libc6-dev make cmake pkg-config libopenmpi-dev openmpi-bin libhdf5-dev libopenblas-dev
    liblapacke-dev libyaml-dev libjansson-dev zlib1g-dev liblzf-dev libutf8proc-dev libxxhash-dev libdnnl-dev)
test_packages=(check g++ gfortran hdf5-tools iproute2 python3-pytest python3-numpy python3-scipy python3-h5py
    python3-yaml python3-matplotlib dataset-fashion-mnist)
# Debian's builds of gnuplot replace one another, so one that is there already stays.
command -v gnuplot >/dev/null || build_packages+=(gnuplot-nox)

# nproc obeys OpenMP's variables, which clusters often set to 1.
processors=$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc)

# Open MPI refuses to start as root without these, and containers have no other user.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

say() { printf '\n== %s\n' "$*"; }

apt_as_root() {
    local become=()
    ((EUID == 0)) || become=(sudo)
    "${become[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@"
}

# Installs those of the named Debian packages that are missing. Where it cannot, it lists them and returns,
# since modules or a local build may provide the same things.
install_packages() {
    if [[ -x ${CONDA_PREFIX:-/nonexistent}/bin/mpicc ]]; then
        say "Using the conda environment $CONDA_PREFIX"
        return
    fi
    if ! command -v apt-get >/dev/null; then
        say "This is not Debian or Ubuntu. Install this system's versions of: $*"
        return
    fi
    local package missing=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Abbrev}' "$package" 2>/dev/null) == *[ih]i* ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID == 0)) || command -v sudo >/dev/null; then
        say "Installing ${missing[*]}"
        # One unreachable source fails the update, though the others may have all that is needed.
        apt_as_root update || true
        apt_as_root install -y --no-install-recommends --no-remove "${missing[@]}" >/dev/null && return
    fi
    say "Could not install packages. As root, run: apt-get install ${missing[*]}"
    echo "docs/install.md shows how to build without root. Going on with what is here."
}

# build FOLDER TARGET [CMAKE OPTIONS...]
build() {
    say "Building in $1"
    cmake -S . -B "$1" --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF "${@:3}"
    cmake --build "$1" --parallel "$processors" --target "$2"
}

# run_tests FOLDER [CTEST OPTIONS...]. CTest shows a Python file as passed when only some of its tests were
# skipped, so those are listed after it.
run_tests() {
    say "Testing $1"
    (cd "$1" && ctest --parallel "$processors" --output-on-failure --no-tests=error "${@:2}")
    grep -a '^SKIPPED ' "$1/Testing/Temporary/LastTest.log" || true
}
