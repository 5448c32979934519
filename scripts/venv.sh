# Sourced by scripts/run and scripts/test. Everything here prints to stderr: stdout belongs to the command.

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

# A pyenv shim can be on PATH and still fail, so a candidate is run and not just looked up.
is_recent() {
    "$1" -c 'import sys; sys.exit(sys.version_info < (3, 12))' >/dev/null 2>&1
}

# Debian ships Python without ensurepip, and such a Python makes environments with no pip.
can_make_venv() {
    is_recent "$1" && "$1" -c 'import ensurepip, sqlite3, ssl' >/dev/null 2>&1
}

find_python() {
    local pyenv_versions=${PYENV_ROOT:-$(pyenv root 2>/dev/null || echo "${HOME:-}/.pyenv")}/versions
    local own=$root/.cache/python candidate
    for candidate in python3.13 python3.12 python3 python3.14 \
        "$pyenv_versions"/3.1[3-9]*/bin/python "$pyenv_versions"/3.12*/bin/python "$own/bin/python"; do
        if can_make_venv "$candidate"; then
            echo "$candidate"
            return
        fi
    done
    if command -v uv >/dev/null && uv python install 3.13 >&2; then
        uv python find --managed-python 3.13
    elif command -v micromamba >/dev/null && micromamba create -qy -p "$own" -c conda-forge python=3.13 >&2; then
        echo "$own/bin/python"
    else
        echo "Aperture needs Python 3.12 or later, with its venv module. Install one, or uv, and try again." >&2
        return 1
    fi
}

# What an installation depends on. An editable install holds the checkout's path, so a move counts as a change.
fingerprint() {
    echo "$root"
    cat "$root/pyproject.toml"
}

# Make .venv if need be and install the project in it, with the extra named by $1 if there is one.
ensure_venv() {
    local extra=${1:-} python
    local stamp=$venv/installed${extra:+-$extra}
    if ! is_recent "$venv/bin/python"; then
        python=$(find_python)
        echo "Making .venv with $("$python" --version)" >&2
        "$python" -m venv --clear "$venv" >&2
    fi
    if ! fingerprint | cmp -s - "$stamp"; then
        echo "Installing Aperture in .venv" >&2
        "$venv/bin/python" -m pip --version >/dev/null 2>&1 || "$venv/bin/python" -m ensurepip >&2
        "$venv/bin/python" -m pip install -qq --disable-pip-version-check -e "$root${extra:+[$extra]}" >&2
        fingerprint | tee "$venv/installed" >"$stamp"
    fi
}
