"""Print a hash of each family's predictions, to compare one kind of machine with another."""

import hashlib

import numpy as np

from skstump import BreimanForestRegressor, StumpBoostRegressor

# Uniform numbers and arithmetic alone, so that the table has the same bits on every machine.
rng = np.random.default_rng(0)
X = rng.random((3000, 6))
y = 4 * X[:, 0] * X[:, 1] + (X[:, 2] > 0.7) + rng.random(3000)
X[rng.random(X.shape) < 0.05] = np.nan

for model in BreimanForestRegressor(30, oob_score=False), StumpBoostRegressor(200):
    predictions = model.fit(X, y).predict(np.tile(X, (3, 1)))  # enough rows to select
    print(model, round(model.score(X, y), 6), hashlib.sha256(predictions).hexdigest())
