# shellcheck shell=sh
# Usage: prepare_environment CHECKOUT REQUIREMENTS_FILE. It leaves a working CHECKOUT/.venv,
# or CHECKOUT/.venv-airflow for requirements-airflow.txt.

prepare_environment() {
    # Cron's PATH is short, so the usual homes of Python are tried too.
    for candidate in "$1/.venv/bin/python" python3 python3.14 python3.13 python3.12 python3.11 \
        /usr/local/bin/python3 /opt/homebrew/bin/python3 "${HOME:-}"/.pyenv/versions/3.*/bin/python3; do
        if "$candidate" -I -c 'import ensurepip, sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' 2>/dev/null; then
            "$candidate" -I "$1/bin/environment.py" "$2"
            return
        fi
    done
    echo "Lockgate needs Python 3.11 to 3.14 with its venv module (on Debian and Ubuntu: python3-venv)." >&2
    return 1
}
