"""The statistics that the default tests are compared with, in plain numpy. Each is large when surprising."""

import numpy as np


def learn_then_test(x, deviations, upper, n_folds):
    """The best held-out score of signs learnt on folds of the first half."""
    half = len(x) // 2
    held = deviations(x[half:])[upper]
    return max(abs(np.sign(deviations(part)[upper]) @ held) for part in np.array_split(x[:half], n_folds))


def independence(x):
    upper = np.triu_indices(x.shape[1], 1)
    centred = x - x.mean(axis=0)
    z = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-6)
    matrix = z.T @ z
    r = matrix[upper]
    return {
        "max": abs(r).max(),
        "squares": r @ r,
        "sum": abs(r.sum()),
        "eigenvalue": np.linalg.eigvalsh(matrix)[-1],
        **{f"learn {n}": learn_then_test(centred, lambda part: part.T @ part, upper, n) for n in (1, 22)},
    }


def identity(model, reference):
    """The statistics for `model`, standardised on a large reference sample of it."""
    couplings, fields = model.couplings.toarray().astype("f4"), model.fields.astype("f4")
    upper, size = np.triu_indices(model.n_spins, 1), len(reference)
    means, moments, on_edge = reference.mean(axis=0), reference.T @ reference / size, couplings[upper] != 0
    residuals = reference - np.tanh(reference @ couplings + fields)
    own, signed = (residuals**2).mean(axis=0), residuals * reference
    score_sd = np.sqrt((own + own[:, None] + 2 * signed.T @ signed / size)[upper])

    def deviations(x):
        return x.T @ x / len(x) - moments

    def statistics(x):
        gaps, residual = deviations(x)[upper], x - np.tanh(x @ couplings + fields)
        scores = residual.T @ x
        z, s = gaps / np.sqrt(1 - moments[upper] ** 2), (scores + scores.T)[upper] / score_sd
        mean_z = (x.mean(axis=0) - means) / np.sqrt(1 - means**2)
        return {
            "max": max(abs(z).max(), abs(mean_z).max()),
            "squares": z @ z,
            "score max": abs(s).max(),
            "score squares": s @ s,
            "edge scores": s[on_edge] @ s[on_edge],
            "energy": abs(gaps @ couplings[upper] + (x.mean(axis=0) - means) @ fields),
            "means": mean_z @ mean_z,
            "field scores": (residual.sum(axis=0) ** 2 / own).sum(),
            **{f"learn {n}": learn_then_test(x, deviations, upper, n) for n in (1, 22)},
        }

    return statistics


def stein(model):
    """The kernelised discrete Stein discrepancy of Yang et al. (2018), with the exponential Hamming kernel."""
    couplings, fields, n = model.couplings.toarray().astype("f4"), model.fields.astype("f4"), model.n_spins
    even, odd = float(np.cosh(1 / n)), float(np.sinh(1 / n))

    def statistic(x):
        score = 1 - np.exp(-2 * x * (x @ couplings + fields))
        gram, sums = x @ x.T, score.sum(axis=1)
        # Flipping spin i of either row multiplies the kernel by even - odd * x_i * x'_i.
        terms = score @ score.T - 2 * odd * ((score * x) @ x.T) + 2 * odd * gram
        terms += 2 * (1 - even) * (n - sums[:, None])
        terms *= np.exp((gram - n) / (2 * n))
        return {"stein": terms.sum(dtype=float) - terms.trace(dtype=float)}

    return statistic
