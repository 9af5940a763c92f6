"""Mutated text through our own parsers, under a cap on memory. Only results and InputError may come of it.

python -m benchmarks.reading_fuzz [--seconds 600] [--seed 0]
"""

import argparse
import gzip
import random
import resource
import signal
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

import psutil

import rayising as ri
from benchmarks.harness import Targets

CAP_GIB = 2
"""What a case may take beside what the process holds at the start."""
MOST_CPU_SECONDS = 10
ROWS = "r1,1,0,yes,\nr2,0,0,no,1\nr3,1,?,no,1\nr4,0,1,yes,\n"
EVENTS = "who,what,said,site\n1,a,1,x\n1,b,0,x\n2,a,1,y\n3,b,1,y\n3,b,1,y\n"
EDGES = "0 0 -1.5\n0 1 0.5\n1 2 -2\n2 2 1e-1\n"
ENERGY = {"convention": "energy", "temperature": 1, "diagonal": "fields"}

SAMPLES = [
    ("x.csv", "id,a,b,c,d\n" + ROWS, {"exclude": "id", "coding": {"d": {"no": ""}}}),
    ("x.csv", 'Title\nid,a,b,c,d\nWho,A?,B?,C?,D?\n{"ImportId":1},,,,\n' + ROWS, {"columns": "a:c"}),
    ("x.csv", ROWS.replace(",", ";"), {"subjects": 0, "na": ""}),
    (
        "x.csv",
        "g,n,q1,q2\nx,3,0,3\ny,2,2,9\n,1,1,1\nx,0,3,2\n",
        {"strata": "g", "counts": "n", "yes": ">=2", "na": 9, "missing": "drop"},
    ),
    ("x.csv", '"","a","b"\n"1",1,0\n"2",0,NA\n"3",0,1\n', {}),
    ("x.txt", "0110\n1?01\n0011\n", {"first_spin": "right"}),
    ("x.txt", "01 10\n11 01\n", {"separator": "none"}),
    ("x.csv", "bits,count\n011,2\n100,5\n", {"counts": "count"}),
    ("x.json", '{"01": 3, "10": 2}', {}),
    ("x.csv", EVENTS, {"long": "who,what,said", "no": "0,", "yes": 1, "strata": "site", "all_samples": 3}),
    ("x.csv", EVENTS, {"long": "who,what", "all_samples": 6, "where": {"site": "*"}}),
    (
        "x.csv",
        "gene,Product,s1,s2,s3\ng1,pump,t1,,t3\ng2,porin,,u2,u3\n",
        {"transpose": True, "exclude": "Product", "yes": "*", "no": ""},
    ),
    ("x.Rtab", "gene\ts1\ts2\ts3\ng1\t1\t0\t1\ng2\t2\t1\t1\n", {"coding": {"g2": {"yes": ">1"}}}),
]
MODELS = [
    ("q.txt", EDGES, ENERGY | {"layout": "edges"}),
    ("q.txt", "3 2\n1 2 1\n2 3 -1\n", ENERGY),
    ("q.csv", "u,v,J\na,b,1\nb,a,1\nb,c,-2\n", {"convention": "exponent", "pairs": "once"}),
    ("q.csv", ",a,b\na,1,.5\nb,.5,0\n", {"convention": "qubo", "temperature": 2, "pairs": "twice", "layout": "matrix"}),
    ("q.txt", "1\n2\n3\n", {"convention": "exponent", "layout": "triangle"}),
    ("q.coo", "# vartype=BINARY\n" + EDGES, {"temperature": 1}),
    ("q.qubo", "c hello\np qubo 0 3 2 2\n" + EDGES, {"temperature": 1}),
    ("q.csv", "# rayising layout=edges convention=energy diagonal=fields temperature=2.0 numbering=0\n" + EDGES, {}),
    ("q.uai", "MARKOV\n2\n2 2\n2\n1 0\n2 0 1\n2\n1 2\n4\n1 2 3 4\n", {}),
]
SEEDS = [(ri.read_samples, *seed) for seed in SAMPLES] + [(ri.read_model, *seed) for seed in MODELS]
PIECES = [
    *"\n\n\r\t,,;| \"'#01?-.*:@\0\x1a\x1e\x1b\ufeff\u00b2\u0663\u2028{}[]",
    "NA",
    "nan",
    "inf",
    "1e999",
    "1e308",
    "-9",
    "9" * 30,
]
PIECES += ["9" * 5000, "99999", "sep=;\n", "yes", '""', "count", "id", "0,0", "\n\n", "x" * 200_000, "true", "null"]
EXTRA_OPTIONS = [
    *({"header": given} for given in (True, False)),
    *({"separator": mark} for mark in (",", "space", "none", "#")),
    *({"encoding": name} for name in ("utf-16", "latin-1")),
    *({name: "*"} for name in ("yes", "no", "columns", "exclude")),
    *({name: 1} for name in ("skip", "counts", "strata", "subjects", "exclude", "header_rows")),
    {"header_rows": 3},
    {"transpose": True},
    {"long": "0,1"},
    {"no": ""},
    {"yes": ">0"},
    {"where": {0: "*"}},
]


def mutated(text, rng):
    for _ in range(rng.choice([1, 1, 2, 3, 6])):
        start = rng.randrange(len(text) + 1)
        stop = min(len(text), start + rng.choice([0, 1, 1, 2, 8, 40]))
        other = rng.choice(SEEDS)[2]
        middle = rng.choice(
            [rng.choice(PIECES), rng.choice(PIECES), "", text[start:stop] * rng.choice([2, 70]), other[start:stop]]
        )
        text = rng.choice(
            [text[:start] + middle + text[stop:]] * 8
            + [text[:start], text.replace(text[start:stop] or "\n", middle[:50], 300)]
        )
    content = text.encode()
    if rng.random() < 0.03:
        content = gzip.compress(content, mtime=0)
    if content and rng.random() < 0.05:
        at = rng.randrange(len(content))
        content = content[:at] + rng.randbytes(1) + content[at + 1 :]
    return content


def too_slow(*_):
    raise RuntimeError(f"A case took over {MOST_CPU_SECONDS} s.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help="Of CPU time.")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)
    outcomes = Counter()
    faults = {}
    signal.signal(signal.SIGVTALRM, too_slow)
    with tempfile.TemporaryDirectory() as folder, ri.threads(1):
        for read, name, text, options in SEEDS:  # Each is sound, and loads the code that it needs.
            (path := Path(folder, name)).write_text(text)
            read(path, **options)
        cap = psutil.Process().memory_info().vms + CAP_GIB * 2**30
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        warnings.simplefilter("error")
        end = time.process_time() + arguments.seconds
        while time.process_time() < end:
            read, name, text, options = rng.choice(SEEDS)
            if rng.random() < 0.3:
                options = {key: value for key, value in options.items() if rng.random() < 0.6}
            if read is ri.read_samples and rng.random() < 0.3:
                options = options | rng.choice(EXTRA_OPTIONS)
            (path := Path(folder, name)).write_bytes(content := mutated(text, rng))
            signal.setitimer(signal.ITIMER_VIRTUAL, MOST_CPU_SECONDS)
            try:
                read(path, **options)
                outcomes["read"] += 1
            except ri.InputError:
                outcomes["refused"] += 1
            except Exception as error:
                outcomes["failed"] += 1
                last = [frame for frame in traceback.extract_tb(error.__traceback__) if "rayising" in frame.filename][
                    -1
                ]
                if faults.setdefault((last.filename, last.lineno), error) is error:
                    print(
                        f"{Path(last.filename).name}:{last.lineno} {error!r:.150} {name} {content!r:.300} {options}",
                        flush=True,
                    )
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    targets = Targets()
    targets.holds(
        "only results and InputError", not faults, ", ".join(f"{count:,} {kind}" for kind, count in outcomes.items())
    )
    targets.finish()


if __name__ == "__main__":
    main()
