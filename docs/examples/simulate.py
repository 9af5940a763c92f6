"""Write the manual's two data files. Both are simulated: no row is a real person.

python docs/examples/simulate.py
"""

import csv
from pathlib import Path

import numpy as np

import rayising as ri

SYMPTOMS = ["sleep", "tired", "focus", "mood", "guilt", "worry", "panic", "tense", "active", "cough"]
COUPLINGS = {
    ("sleep", "tired"): 0.6,
    ("tired", "focus"): 0.4,
    ("tired", "mood"): 0.35,
    ("focus", "mood"): 0.25,
    ("mood", "guilt"): 0.5,
    ("mood", "worry"): 0.25,
    ("worry", "panic"): 0.45,
    ("worry", "tense"): 0.5,
    ("panic", "tense"): 0.3,
    ("tired", "active"): -0.4,
}


def model(couplings):
    u = [SYMPTOMS.index(first) for first, _ in couplings]
    v = [SYMPTOMS.index(second) for _, second in couplings]
    edges = ri.IsingModel.from_edges(len(SYMPTOMS), u, v, list(couplings.values()))
    return ri.IsingModel(edges.couplings, np.full(len(SYMPTOMS), -0.1), SYMPTOMS)


def symptoms():
    """1,000 people on day shifts and 1,000 on nights. At night, sleep and worry are coupled too."""
    yield ["shift", *SYMPTOMS]
    models = {"day": model(COUPLINGS), "night": model(COUPLINGS | {("sleep", "worry"): 0.4})}
    for seed, (shift, truth) in enumerate(models.items()):
        for row in ri.sample(truth, 1000, seed=seed).to_numpy():
            yield [shift, *np.where(row > 0, "y", "n")]


def visits():
    """400 people at two visits, who score five items from 0 to 3, or refuse with a 9.

    The answers "2 or more" follow a chain, q1 - q2 - q3 - q4 - q5, and q1 is more common at the second visit.
    Half of the people repeat their first answers.
    """
    yield ["pid", "visit", "q1", "q2", "q3", "q4", "q5"]
    random = np.random.default_rng(0)
    chain = ri.models.chain(5, 0.5)
    first = ri.sample(chain, 400, seed=2).to_numpy()
    fresh = ri.sample(ri.IsingModel(chain.couplings, [0.6, 0, 0, 0, 0]), 400, seed=3).to_numpy()
    second = np.where(random.random((400, 1)) < 0.5, first, fresh)
    for visit, spins in enumerate([first, second], start=1):
        scores = 2 * (spins > 0) + random.integers(2, size=spins.shape)
        scores[random.random(spins.shape) < 0.02] = 9
        for person, row in enumerate(scores, start=1):
            yield [person, visit, *row]


if __name__ == "__main__":
    for table in (symptoms, visits):
        with open(Path(__file__).with_name(f"{table.__name__}.csv"), "w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(table())
