"""Answers that owe nothing to the samplers, and a judge that compares draws with them."""

import numpy as np
from scipy import special, stats

import rayising as ri


def torus_log_partition(side, coupling):
    """Kaufman's (1949) formula for the side x side torus in zero field."""
    gamma = np.arccosh(np.cosh(2 * coupling) / np.tanh(2 * coupling) - np.cos(np.pi * np.arange(1, 2 * side) / side))
    halves = side / 2 * np.append(2 * coupling + np.log(np.tanh(coupling)), gamma)
    peak = max(abs(halves[0::2]).sum(), abs(halves[1::2]).sum())
    total = sum(
        np.exp(abs(part).sum() - peak) * np.prod(np.exp(part - abs(part)) + sign * np.exp(-part - abs(part)))
        for part in (halves[0::2], halves[1::2])
        for sign in (1, -1)
    )
    return side**2 / 2 * np.log(2 * np.sinh(2 * coupling)) + peak + np.log(total / 2)


def torus_energy(side, coupling, step=1e-6):
    rise = torus_log_partition(side, coupling + step) - torus_log_partition(side, coupling - step)
    return -coupling * rise / (2 * step)


def block_law(sizes, couplings, fields):
    """For blocks of alike spins, every list of block sums and its probability. One block is Curie–Weiss."""
    ups = np.indices(np.add(sizes, 1)).reshape(len(sizes), -1).T
    sums = 2 * ups - sizes
    exponent = 0.5 * np.einsum("sa,ab,sb->s", sums, couplings, sums) + sums @ fields
    return sums, special.softmax(exponent + stats.binom.logpmf(ups, sizes, 0.5).sum(axis=1))


def block_model(sizes, couplings, fields, signs=None):
    """The model, and its means and edge moments. `signs` flips spins, which hides the blocks' ordered states."""
    sums, law = block_law(sizes, couplings, fields)
    blocks = np.repeat(np.arange(len(sizes)), sizes)
    sizes = np.array(sizes)
    signs = np.ones(len(blocks)) if signs is None else signs
    matrix = np.array(couplings)[blocks][:, blocks] * np.outer(signs, signs) * (1 - np.eye(len(blocks)))
    model = ri.IsingModel(matrix, np.array(fields)[blocks] * signs)
    pairs = (sums.T * law @ sums - np.diag(sizes)) / np.maximum(np.outer(sizes, sizes) - np.diag(sizes), 1)
    u, v, _ = model.edges
    return model, np.append((law @ sums / sizes)[blocks] * signs, pairs[blocks[u], blocks[v]] * signs[u] * signs[v])


def edge_moments(model_or_samples, model):
    """The means, and then the moments on the model's edges."""
    pairs = [(model.labels[u], model.labels[v]) for u, v in zip(*model.edges[:2], strict=True)]
    return ri.moments(model_or_samples, pairs)["moment"].to_numpy()


def mean_pvalue(values, expected):
    """A normal test of the mean. Its error has a floor, for values that hardly ever vary."""
    error = np.hypot(values.std() / len(values) ** 0.5, np.ptp(values) / len(values)) + 1e-3 / len(values) ** 0.5
    return 2 * stats.norm.sf(abs(values.mean() - expected) / error)


def moments_pvalue(samples, model, truth):
    """Exact binomial tests of each mean and edge moment, and tests of the energy and the total spin; Bonferroni."""
    k = samples.n_samples
    probabilities = np.clip((1 + truth) / 2, 0, 1)
    counts = np.rint((1 + edge_moments(samples, model)) / 2 * k)
    each = 2 * np.minimum(stats.binom.cdf(counts, k, probabilities), stats.binom.sf(counts - 1, k, probabilities))
    spins = samples.to_numpy()
    energy = mean_pvalue(model.energy(spins), -np.append(model.fields, model.edges[2]) @ truth)
    total = mean_pvalue(spins.sum(axis=1), truth[: model.n_spins].sum())
    return min(1.0, 3 * min(each.min() * len(each), energy, total))


def curie_weiss_pvalue(samples, coupling, field):
    """Pearson's test of the total spin's law, in about 20 classes."""
    _, law = block_law([samples.n_spins], [[coupling]], [field])
    classes = np.unique((20 * (np.cumsum(law) - law / 2)).astype(int).clip(0, 19), return_inverse=True)[1]
    seen = np.bincount(classes[(samples.to_numpy() > 0).sum(axis=1)], minlength=classes.max() + 1)
    return stats.chisquare(seen, np.bincount(classes, law) * samples.n_samples).pvalue


def published_means(path):
    """The means of the spins in a UAI .MAR file of binary variables."""
    return np.array(path.read_text().split()[2:], float).reshape(-1, 3) @ [0, -1, 1]
