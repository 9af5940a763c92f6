#!/usr/bin/env bash
# Install the committed project from a wheel and from a git URL, and run a job outside the checkout with each.
# The second install is made read-only, so numba must cache elsewhere, and must find that cache again.
# Usage: benchmarks/install.sh [WRAPPER ...]      The jobs, but not the installs, run under the wrapper.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH NUMBA_CACHE_DIR
export XDG_CACHE_HOME=$scratch/cache

git clone --quiet "$checkout" clone
cp clone/jobs/quickstart.toml .
python3 -m venv venv
venv/bin/pip wheel --quiet --no-deps --wheel-dir dist ./clone
rm -rf clone
venv/bin/pip install --quiet dist/*.whl
"$@" venv/bin/rayising run quickstart.toml -o from-wheel

package=$(echo venv/lib/python*/site-packages/rayising)
venv/bin/pip uninstall --quiet --yes rayising
rm -rf "$package"
venv/bin/pip install --quiet "git+file://$checkout"
chmod -R a-w "$package"
# Root writes anywhere, unless it gives that up.
if [ "$(id -u)" = 0 ]; then set -- "$@" setpriv --bounding-set=-dac_override; fi
"$@" venv/bin/rayising run quickstart.toml -o from-git
touch compiled
"$@" venv/bin/rayising run quickstart.toml -o again

test -z "$(find "$package" -name '*.nbc')"
test -n "$(find "$XDG_CACHE_HOME" -name '*.nbc')"
test -z "$(find "$XDG_CACHE_HOME" -name '*.nbc' -newer compiled)"
venv/bin/python -c "
import rayising as ri
assert ri.read_run('from-wheel').results == ri.read_run('from-git').results == ri.read_run('again').results"
echo "pass  both installs run a job, and a read-only one compiles its kernels once"
