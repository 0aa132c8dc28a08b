"""Prints the microseconds of one update by a peer: python update_peers.py mirt|pyBKT."""

import sys
import time

import numpy as np

scores = np.random.default_rng(0).integers(2, size=5000).tolist()

if sys.argv[1] == "mirt":
    from mirt.models.dynamic import BKTModel

    model, mastery = BKTModel(n_skills=10), [0.3] * 10

    def update(number, score):
        skill = number % 10
        step = model.online_step(score, skill, prior_mastery=mastery[skill])
        mastery[skill] = min(step.next_mastery, 1.0)
else:
    import pandas as pd
    from pyBKT.models import Model, Roster

    model = Model(seed=0, num_fits=1, parallel=False)
    rows = {"order_id": range(500), "user_id": np.arange(500) // 10, "correct": scores[:500]}
    model.fit(data=pd.DataFrame(rows | {"skill_name": "skill"}))
    roster = Roster(students=list(range(50)), skills="skill", model=model)

    def update(number, score):
        roster.update_state("skill", number % 50, score)


times = []
for _ in range(3):
    began = time.process_time()
    for number, score in enumerate(scores):
        update(number, score)
    times.append(time.process_time() - began)
print(min(times) / len(scores) * 1e6)
