"""AutoETS and AutoARIMA from given origins. Prints the mean and standard deviation of each forecast."""

import json
import sys
import warnings

import numpy as np
from statsforecast.models import AutoARIMA, AutoETS

warnings.simplefilter("ignore")
case = json.loads(sys.argv[1])
forecasts = {}
for model in (AutoETS, AutoARIMA):
    fits = [
        model(season_length=case["season"]).forecast(np.array(case["y"][:seen]), 3, level=[95])
        for seen in case["origins"]
    ]
    forecasts[model.__name__] = [[list(fit["mean"]), list((fit["hi-95"] - fit["lo-95"]) / 3.92)] for fit in fits]
print(json.dumps(forecasts))
