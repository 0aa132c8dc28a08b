"""graded.py MARKS.csv NODES ACCELERATION prints PyPI mirt's slopes and steps as JSON."""

import json
import sys

import mirt
import numpy as np

path, nodes, accelerate = sys.argv[1:]
marks = np.loadtxt(path, np.int64, delimiter=",", skiprows=1)
fitted = mirt.fit_mirt(
    marks, "GRM", n_quadpts=int(nodes), accelerate=accelerate, compute_standard_errors=False
).model.parameters
values = np.column_stack([fitted["discrimination"], fitted["thresholds"]])
print(json.dumps({"values": values.tolist()}))
