# What test-windows and test-arm share. They run on Debian or Ubuntu for x86-64, and keep what
# they download under build/.

# need_packages PACKAGE...
need_packages() {
    dpkg --status "$@" >/dev/null 2>&1 && return
    local sudo=sudo
    [ "$(id -u)" = 0 ] && sudo=
    $sudo apt-get update -qq
    $sudo apt-get install -y -qq "$@" >/dev/null
}

# need_python FOLDER CONDA_PLATFORM [PACKAGE...]
need_python() {
    [ -d "$1/conda-meta" ] && return
    command -v micromamba >/dev/null ||
        { echo "This needs micromamba, to fetch conda-forge's Python for $2." >&2; exit 1; }
    micromamba create --quiet --yes --no-pyc --prefix "$1" --platform "$2" \
        --override-channels --channel conda-forge python=3.11 "${@:3}"
}

# need_tools FOLDER: a Python of this machine, which runs pip and setup.py for the other.
need_tools() {
    [ -x "$1/bin/cython" ] && return
    python3 -m venv "$1"
    "$1/bin/pip" install --quiet --upgrade pip setuptools Cython
}

# need_dependencies TOOLS SITE_PACKAGES [PIP ARGUMENT...]
# Installs what the tests need. Annoy has no wheels, and Ray's own programs cannot be started.
need_dependencies() {
    local tools=$1 target=$2 wanted
    shift 2
    wanted=$("$tools/bin/python" - <<'PYTHON'
import tomllib
with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
extras = project["optional-dependencies"]
names = project["dependencies"] + [n for x in ("plot", "search", "tables", "test") for n in extras[x]]
print("\n".join(name for name in names if not name.startswith(("gensim-jose", "annoy", "pyftpdlib"))))
PYTHON
    )
    [ "$(cat "$target/wanted.txt" 2>/dev/null)" = "$wanted $*" ] && return
    rm -rf "$target"
    "$tools/bin/pip" install --quiet --target "$target" --python-version 3.11 \
        --only-binary :all: --requirement <(echo "$wanted") "$@"
    # It is pure Python, but has no wheel.
    "$tools/bin/pip" install --quiet --target "$target" --no-deps pyftpdlib
    echo "$wanted $*" >"$target/wanted.txt"
}

# copy_checkout FOLDER: keeps the files' times, so that only what has changed is compiled again.
copy_checkout() {
    mkdir -p "$1"
    find "$1" -mindepth 1 -maxdepth 1 ! -name build -exec rm -rf {} +
    git ls-files -z --cached --others --exclude-standard |
        xargs -0 cp --preserve --parents --target-directory "$1"
}
