"""IF2 in pypomp, in single precision, both vectorized and mapped. Prints the CPU seconds of each model's fastest."""

import json
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pypomp as pp
from jax.scipy import special, stats

FREE = {"real": lambda x: x, "positive": jnp.log, "unit": special.logit}
NATURAL = {"real": lambda x: x, "positive": jnp.exp, "unit": special.expit}


def ricker(state, p, key, covars):
    shock = jax.random.normal(key, jnp.shape(state["N"]))
    return {"N": p["r"] * state["N"] * jnp.exp(p["sigma"] * shock - state["N"])}


def volatility(state, p, key, covars):
    nu, omega = jax.random.normal(key, (2, *jnp.shape(state["H"])))
    G = state["G"] + p["sigma_nu"] * nu
    leverage = jnp.tanh(G)
    shock = leverage * covars["previous"] * jnp.exp(-state["H"] / 2) + jnp.sqrt(1 - leverage**2) * omega
    H = p["mu_h"] * (1 - p["phi"]) + p["phi"] * state["H"] + p["sigma_eta"] * jnp.sqrt(1 - p["phi"] ** 2) * shock
    return {"H": H, "G": G}


def gompertz(state, p, key, covars):
    shock = jax.random.normal(key, jnp.shape(state["x"]))
    return {"x": state["x"] + p["pull"] * (jnp.log(p["level"]) - state["x"]) + p["sigma"] * shock}


def poisson(y, mean):
    return special.xlogy(y, mean) - mean - special.gammaln(y + 1)


MODELS = {
    "ricker": (ricker, lambda p: {"N": 1.0}, lambda y, x, p: poisson(y, p["phi"] * x["N"])),
    "volatility": (
        volatility,
        lambda p: {"H": p["H_0"], "G": p["G_0"]},
        lambda y, x, p: stats.norm.logpdf(y, 0, jnp.exp(x["H"] / 2)),
    ),
    "gompertz": (gompertz, lambda p: {"x": jnp.log(p["level"])}, lambda y, x, p: poisson(y, jnp.exp(x["x"]))),
}


def cpu_seconds(name, y, start, domains, vectorized):
    step, initial, density = MODELS[name]

    def rproc(X_, theta_, key, covars, t, dt):
        return step(X_, theta_, key, covars)

    model = pp.Pomp(
        ys=pd.DataFrame({"y": y}, index=np.arange(1.0, len(y) + 1)),
        theta=pp.PompParameters(start),
        statenames=list(initial(start)),
        t0=0.0,
        nstep=1,
        rinit=lambda theta_, key, covars, t0: initial(theta_),
        rproc=pp.vectorized(rproc) if vectorized else rproc,
        dmeas=lambda Y_, X_, theta_, covars, t: density(Y_["y"], X_, theta_),
        covars=pd.DataFrame({"previous": [0, *y]}, index=np.arange(len(y) + 1.0)),
        par_trans=pp.ParTrans(
            to_est=lambda theta: {n: FREE[domains[n]](value) for n, value in theta.items()},
            from_est=lambda theta: {n: NATURAL[domains[n]](value) for n, value in theta.items()},
        ),
    )
    initial_values = [n for n in start if n.endswith("_0")]
    walk = pp.RWSigma({n: 0.1 if n in initial_values else 0.02 for n in start}, initial_values).geometric_cooling(0.5)
    times = []
    for seed in range(4):
        began = time.process_time()
        model.mif(J=2000, M=200, rw_sd=walk, key=jax.random.key(seed), theta=pp.PompParameters(start))
        times.append(time.process_time() - began)
    return min(times[1:])


if __name__ == "__main__":
    case = json.loads(sys.argv[1])
    print(min(cpu_seconds(**case, vectorized=vectorized) for vectorized in (True, False)))
