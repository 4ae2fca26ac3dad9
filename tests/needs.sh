# Sourced by the test scripts: installs what is missing, or says what to install.

# apt_install WHAT PACKAGE...
apt_install() {
    local what=$1 as_root=()
    shift
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    if command -v apt-get >/dev/null; then
        echo "Installing $what: $*" >&2
        "${as_root[@]}" apt-get update -qq >&2 || true
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >&2 && return
    fi
    echo "error: the tests need $what. On Debian or Ubuntu: sudo apt-get install $*" >&2
    echo "Other systems have packages of similar names." >&2
    exit 1
}

# Puts a python3 that has these packages on the PATH, from a virtual environment under target/ if need be.
need_python() {
    local venv=$PWD/target/venv imports
    imports="import $(IFS=,; echo "$*")"
    [ ! -x "$venv/bin/pip" ] || export PATH=$venv/bin:$PATH
    python3 -c "$imports" 2>/dev/null && return
    python3 -c "import venv, ensurepip" 2>/dev/null || apt_install Python python3 python3-venv
    [ -x "$venv/bin/pip" ] || python3 -m venv --system-site-packages "$venv"
    export PATH=$venv/bin:$PATH
    python3 -m pip install --quiet "$@"
}

need_mpi() {
    local clang
    clang=$(find /usr/lib /usr/lib64 -maxdepth 3 -name libclang.so 2>/dev/null || true)
    { command -v mpicc && command -v mpirun && [ -n "$clang" ]; } >/dev/null ||
        apt_install "Open MPI and libclang" libopenmpi-dev openmpi-bin libclang-dev
}
