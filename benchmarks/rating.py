"""Rating tables beside statsmodels' GLM, and how often `max_bins` keeps a factor of pure noise.

The policies are made up, so that every true effect is known. Everything runs on one thread.
"""

import time
import tracemalloc
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import report
from benchmarks.harness import Options, main, scaled
from skstump import StumpBoostClassifier, StumpBoostRegressor
from skstump.inspection import rating_table

CUTS = {"age": [25, 35, 70], "power": [80, 130]}
EFFECTS = {
    "age": np.array([0.7, 0.3, 0, 0.25]),
    "power": np.array([-0.15, 0, 0.25]),
    "zone": np.array([0, 0.15, -0.2, 0.35, -0.4, 0.6]),
    "diesel": np.array([0, 0.1]),
}
NOISE = {
    "number": lambda rng, n: rng.normal(size=n),
    "flag": lambda rng, n: rng.integers(2, size=n),
    "8 levels": lambda rng, n: rng.choice(list("abcdefgh"), n),
}


def policies(n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Return policies, and the logarithm of each one's risk."""
    X = pd.DataFrame({"age": rng.integers(18, 85, n), "years": rng.uniform(0.05, 1, n)})
    X["power"] = rng.normal(120 - X.age / 3, 30).round()
    X["diesel"] = 1 * (rng.random(n) < 0.2 + 0.3 * (X.power > 110))
    zone = rng.choice(6, n, p=[0.4, 0.25, 0.15, 0.1, 0.07, 0.03])
    X["zone"] = pd.Categorical.from_codes(zone, list("abcdef"))
    bins = {name: np.digitize(X[name], cuts) for name, cuts in CUTS.items()}
    bins |= {"zone": zone, "diesel": X.diesel}
    return X, sum(EFFECTS[name][bins[name]] for name in EFFECTS)


def draw(case: str, n: int, seed: int) -> tuple[Any, pd.DataFrame, np.ndarray, dict]:
    """Return a model to fit, its rows and targets, and their weights or groups."""
    rng = np.random.default_rng(seed)
    (X, risk), loss = policies(n, rng), case.split()[0]
    mean, claims, groups = np.exp(risk) * X.years.to_numpy(), 1 + rng.poisson(1, n), np.arange(n)
    model, options = StumpBoostRegressor(loss=loss, cuts=CUTS, n_jobs=1), {}
    if case == "poisson by customer":  # four years of each, who is careful or not in all of them
        options = {"groups": (groups := groups // 4)}
        X, y = X.iloc[groups], rng.poisson((mean * rng.gamma(1, 0.5, n))[groups])
    elif loss == "poisson":
        y = rng.poisson(0.2 * mean)
    elif loss == "tweedie":
        y = rng.gamma(rng.poisson(mean**0.5), 1000 * mean**0.5)
    elif loss == "gamma":
        y, options = rng.gamma(claims, 1000 * np.exp(risk) / claims), {"sample_weight": claims}
    elif loss == "squared_error":
        y, options = rng.normal(risk, claims**-0.5), {"sample_weight": claims}
    else:
        model = StumpBoostClassifier(loss=loss, cuts=CUTS, n_jobs=1)
        y = rng.logistic(risk - 1.5) > 0
    if loss in ("poisson", "tweedie"):
        return model.set_params(exposure="years"), X, y, options
    return model, X.drop(columns="years"), y, options


def their_errors(loss: str, X: pd.DataFrame, y: np.ndarray, options: dict) -> np.ndarray:
    import statsmodels.api as sm

    log = sm.families.links.Log()
    family = {
        "poisson": sm.families.Poisson(),
        "gamma": sm.families.Gamma(log),
        "tweedie": sm.families.Tweedie(log, 1.5),
        "squared_error": sm.families.Gaussian(),
    }.get(loss, sm.families.Binomial())
    bins = {name: np.digitize(X[name], cuts) for name, cuts in CUTS.items()}
    bins |= {"diesel": X.diesel.to_numpy(), "zone": X.zone.cat.codes.to_numpy()}
    flags = [b == k for name, b in bins.items() for k in np.flatnonzero(EFFECTS[name])]
    design, weights = sm.add_constant(1.0 * np.transpose(flags)), options.get("sample_weight")
    glm = sm.GLM(1.0 * y, design, family, exposure=X.get("years"), var_weights=weights)
    fit = glm.fit(cov_type="cluster", cov_kwds=options) if "groups" in options else glm.fit()
    return np.asarray(fit.bse)[1:]


def intervals(options: Options) -> None:
    """95% intervals on 5,000 policies: coverage, and standard errors over statsmodels'"""
    truth = np.concatenate([EFFECTS[name] for name in ("age", "power", "diesel", "zone")])
    rows, truth = [], truth[truth != 0]
    for case in "poisson", "poisson by customer", "gamma", "tweedie", "squared_error", "log_loss":
        # Many rounds on other rows give a model that has every bin.
        model, X, y, _ = draw(case, 20_000, 10**6)
        model.set_params(n_estimators=300, learning_rate=0.3).fit(X, y)
        covered, ratios = [], []
        for seed in range(scaled(200, options)):
            _, X, y, extras = draw(case, 5000, seed)
            limits = rating_table(model, X, y, **extras).query("low < high")[["low", "high"]]
            low, high = (np.log(limits) if model.loss_.link == "log" else limits).to_numpy().T
            covered.append((low < truth) & (truth < high))
            if seed < 5:
                ratios.append((high - low) / 2 / 1.96 / their_errors(model.loss, X, y, extras))
        rows.append([case, f"{np.mean(covered):.1%}", np.min(ratios), np.max(ratios)])
    report.table(["case", "covered", "lowest ratio", "highest ratio"], rows)


def chosen(options: Options) -> None:
    """Coverage where max_bins=6 chose the bins of 20,000 policies, on those and on others"""
    covered: dict[str, list] = {"same rows": [], "other rows": [], "effect inside": []}
    for seed in range(scaled(40, options)):
        model, X, y, _ = draw("poisson", 20_000, seed)
        model.set_params(cuts=None, max_bins=6).fit(X, y)
        _, risk = policies(len(X), np.random.default_rng(seed))
        means = 0.2 * np.exp(risk) * X.years
        truth = rating_table(model, X, means).eval("(low * high) ** 0.5")
        again = np.random.default_rng([1, seed]).poisson(means)
        same, other = (rating_table(model, X, target) for target in (y, again))
        for name, table, value in zip(
            covered, (same, other, same), (truth, truth, same.effect), strict=True
        ):
            covered[name] += value.between(table.low, table.high)[table.low < table.high].tolist()
    report.table(list(covered), [[f"{np.mean(each):.1%}" for each in covered.values()]])


def size(options: Options) -> None:
    """CPU seconds and peak memory, for twelve features of six bins"""
    rng, rows = np.random.default_rng(0), []
    X = rng.normal(size=(scaled(1_000_000, options), 12))
    y = rng.poisson(np.exp(0.2 * X.sum(axis=1) - 2))
    model = StumpBoostRegressor(loss="poisson", max_bins=6, n_jobs=1).fit(X[:30_000], y[:30_000])
    for n, is_grouped in (len(y) // 10, False), (len(y), False), (len(y), True):
        tracemalloc.start()
        start = time.process_time()
        rating_table(model, X[:n], y[:n], groups=np.arange(n) // 3 if is_grouped else None)
        seconds, megabytes = time.process_time() - start, tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        rows.append([n, "yes" if is_grouped else "no", seconds, megabytes])
    report.table(["rows", "groups", "seconds", "MB"], rows)


def noise(options: Options) -> None:
    """The share of runs in which max_bins=6 keeps each factor, on 60,000 policies"""
    rows = []
    for kind, make in NOISE.items():
        kept = []
        for seed in range(scaled(40, options)):
            rng = np.random.default_rng([seed, len(rows)])
            X, risk = policies(60_000, rng)
            X["noise"], y = make(rng, len(X)), rng.poisson(0.15 * np.exp(risk) * X.years)
            model = StumpBoostRegressor(loss="poisson", exposure="years", max_bins=6, n_jobs=1)
            used = model.fit(X, y).step_functions_
            kept.append([name in used for name in ("noise", *EFFECTS)])
        rows.append([kind, *(f"{share:.0%}" for share in np.mean(kept, axis=0))])
    report.table(["kind of noise", "noise", *EFFECTS], rows)


if __name__ == "__main__":
    main(__doc__, [intervals, chosen, size, noise])
