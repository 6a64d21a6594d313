"""Brings a virtual environment up to date with the pinned versions. Usage: environment.py REQUIREMENTS_FILE"""

import fcntl
import subprocess
import sys
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent


def main(requirements: Path) -> None:
    # Airflow lives apart, so that its pins never decide Lockgate's.
    environment = CHECKOUT / (".venv-airflow" if requirements.name == "requirements-airflow.txt" else ".venv")
    python, stamp = environment / "bin" / "python", environment / f"{requirements.name}.installed"
    # With the path, since the installed package points at the checkout and breaks if that moves.
    wanted = f"{CHECKOUT}\n{requirements.read_text()}\n{(CHECKOUT / 'pyproject.toml').read_text()}"
    with (CHECKOUT / f"{environment.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if python.exists() and stamp.exists() and stamp.read_text() == wanted:
            return
        print(f"Installing {requirements.name} into {environment}. This takes a minute or two.", file=sys.stderr)
        if not python.exists() or not (environment / "bin" / "pip").exists():
            venv.create(environment, clear=True, symlinks=True, with_pip=True)
        pip = [str(python), "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps"]
        for packages in (["--requirement", str(requirements)], ["--editable", str(CHECKOUT)]):
            if subprocess.run([*pip, *packages], stdout=sys.stderr).returncode:
                sys.exit("The installation failed, for the reason that pip gives above. The next run tries again.")
        stamp.write_text(wanted)


if __name__ == "__main__":
    main(CHECKOUT / sys.argv[1])
