"""Three correlated normals, checks of the sample, and a portfolio's value at risk."""

import jax
import numpy as np
import pandas as pd

import jts

assets = ["stocks", "property", "bonds"]
corr = pd.DataFrame([[1, 0.8, 0.6], [0.8, 1, 0.4], [0.6, 0.4, 1]], assets, assets)
mean, std = np.array([0.07, 0.05, 0.02]), np.array([0.18, 0.12, 0.05])
returns = jts.random.correlated_normal(jax.random.key(0), corr, 10_000, mean=mean, std=std)

moments = {
    "mean": returns.mean(),
    "std": returns.std(),
    "skewness": jts.stats.skewness(returns),
    "kurtosis": jts.stats.kurtosis(returns),
    "Jarque-Bera p": jts.stats.jarque_bera(returns).pvalue,
}
print(f"Cholesky factor\n{jts.random.cholesky(corr).round(3)}\n")
print(f"{pd.DataFrame(moments).round(3)}\n\nCorrelations\n{returns.corr().round(3)}\n")

weights = np.array([0.5, 0.2, 0.3])
simulated = -(returns @ weights).quantile(0.01)
exact = 2.3263 * np.sqrt((weights * std) @ corr @ (weights * std)) - weights @ mean
print(f"99% value at risk: {simulated:.1%} simulated, {exact:.1%} in theory")
jts.plot.scatter_matrix(returns)[0, 0].figure.savefig("correlated_draws.png")
