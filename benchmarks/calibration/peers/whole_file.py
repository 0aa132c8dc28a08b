"""Runs in the peers' own environment: a wide file to 2PL items with standard errors.

whole_file.py FILE OUT NODES
"""

import sys

import mirt
import numpy as np

scores = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1, dtype=int)[:, 1:]
fitted = mirt.fit_mirt(scores, "2PL", n_quadpts=int(sys.argv[3]), accelerate="squarem")
columns = [*fitted.model.parameters.values(), *fitted.standard_errors.values()]
np.savetxt(sys.argv[2], np.column_stack(columns), delimiter=",")
print(f"Log-likelihood {fitted.log_likelihood:,.2f}")
