"""The published model in PyMC, with the study's sampler. Takes yearly counts from 1982; prints sampling seconds."""

import sys
import time

import numpy as np
import pymc as pm

counts = np.array(sys.argv[1:], dtype=int)
years = 1982 + np.arange(len(counts))
with pm.Model():
    changepoint = pm.Uniform("changepoint", years[0], years[-1])
    rate = pm.HalfNormal("rate", 5, shape=2)
    pm.Poisson("count", rate[(years > changepoint) * 1], observed=counts)
    step = pm.Slice()
    start = time.perf_counter()
    pm.sample(1000, tune=1000, chains=4, step=step, random_seed=1, progressbar=False, compute_convergence_checks=False)
    print(time.perf_counter() - start)
