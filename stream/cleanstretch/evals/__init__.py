"""Testing an agent before release: a first policy, cases, their replay, the gate and the judge."""
