"""Run cluster.yaml's set-up commands twice in a clean home, and resolve its pins for the image.

python -m benchmarks.node_setup [WRAPPER ...]

It needs `uv` on PATH, and `python3` should be 3.12, as in the image. The commands that run rayising go under the
wrapper, and the installs do not.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from benchmarks.harness import Targets

ROOT = Path(__file__).parents[1]
COMMANDS = yaml.safe_load((ROOT / "cluster.yaml").read_text())["setup_commands"]
PYTHON = "3.12"
GLIBC_MINOR = 39


def pins_resolve(home, glibc_minor):
    """Whether all that the commands install has wheels for an x86-64 image with that glibc."""
    pins = re.findall(r"[\w\[\]]+==[\d.]+|boto3", " ".join(COMMANDS))
    (home / "pins.txt").write_text("\n".join(pins))
    target = ["--python", "python3", "--python-version", PYTHON, f"--python-platform=x86_64-manylinux_2_{glibc_minor}"]
    options = ["--no-python-downloads", "--only-binary", ":all:", *target]
    command = ["uv", "pip", "compile", *options, ROOT / "pyproject.toml", home / "pins.txt"]
    return subprocess.run(command, capture_output=True).returncode == 0


def main(wrapper):
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        shutil.copytree(ROOT, home / "rayising", ignore=shutil.ignore_patterns(".*", "runs", "__pycache__"))
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "NUMBA"))}
        environment["HOME"] = folder
        kernels = []
        for turn in ("first", "second"):
            statuses = []
            for command in COMMANDS:
                shell = ["env", f"HOME={home}", "bash", "-c", f"source ~/.bashrc 2>/dev/null; {command}"]
                wrapped = [*wrapper, *shell] if "bin/rayising" in command else shell
                statuses.append(subprocess.run(wrapped, env=environment, cwd=home).returncode)
            kernels.append({file: file.stat().st_mtime_ns for file in home.rglob("*.nbc")})
            version = subprocess.check_output([home / "venv/bin/python", "--version"], text=True).strip()
            targets.holds(f"the {turn} set-up", not any(statuses), f"{version}; {len(kernels[-1])} kernels are cached")
        targets.holds("the second compiles nothing", kernels[0] and kernels[0] == kernels[1])
        targets.holds("the path is set once", (home / ".bashrc").read_text().count("venv/bin") == 1)
        targets.holds(f"the pins resolve to wheels for glibc 2.{GLIBC_MINOR}", pins_resolve(home, GLIBC_MINOR))
        targets.holds("and, as a control, not for glibc 2.17", not pins_resolve(home, 17))
    targets.finish()


if __name__ == "__main__":
    main(sys.argv[1:])
