"""python -m benchmarks.levels [MODULE ...] [--only TEXT] [--replicates N] [--workers N]"""

import argparse
import importlib
import pkgutil
import sys

import rayising as ri
from benchmarks import levels

known = [module.name for module in pkgutil.iter_modules(levels.__path__) if not module.name.startswith("_")]
parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("modules", nargs="*", default=known, help=", ".join(known))
parser.add_argument("--only", default="", help="run the cells whose name holds this text")
parser.add_argument("--replicates", type=int, default=2000)
parser.add_argument("--workers", type=int)
arguments = parser.parse_args()

failures = 0
print(f"{'cell':68}  nulls  at 5%  at 1%  refused")
with ri.threads(arguments.workers):
    for name in arguments.modules:
        for cell in importlib.import_module(f"benchmarks.levels.{name}").CELLS:
            if arguments.only in cell.name:
                for title, level in levels.check_all(cell, arguments.replicates).items():
                    failures += not level.passed
                    rates = "".join(f"{100 * rate:7.2f}" for rate in level.rates)
                    verdict = "pass" if level.passed else "FAIL"
                    print(f"{title:68}{level.replicates:7}{rates}{level.refusals:9}  {verdict}", flush=True)
sys.exit(failures > 0)
