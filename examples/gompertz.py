"""A model of your own: a log rate that is pulled back towards a level."""

import math

import numpy as np

from firearmstats.statespace import Model, Parameter, global_search

gompertz = Model(
    "gompertz",
    states=["x"],
    noise=["shock"],
    parameters={
        "level": Parameter("positive", 5, 50),
        "pull": Parameter("unit", 0.1, 0.9),
        "sigma": Parameter("positive", 0.2, 2),
    },
    initial=lambda level: math.log(level),
    step=lambda x, level, pull, sigma, shock: x + pull * (math.log(level) - x) + sigma * shock,
    log_density=lambda y, x: y * x - math.exp(x) - math.lgamma(y + 1),
    observe=lambda x: np.random.poisson(math.exp(x)),
)

if __name__ == "__main__":
    search = global_search(gompertz, [8, 0, 28, 0, 15, 6, 7, 15, 10, 35, 9, 23, 5, 6, 6, 9, 14, 42], starts=4)
    print(search.best.parameters, search.best.log_likelihood, search.checks)
