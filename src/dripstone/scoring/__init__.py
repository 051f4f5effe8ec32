"""Compares a run's records with the truth, to tell whether a change helped.

`records` brings both sides to one form, and `documents` groups them by document. `pairing`
matches the items of lists, `meanings` says when two values are equal, and `judging` counts the
verdicts.
"""

from dripstone.scoring.judging import score
from dripstone.scoring.scores import Change, FieldScore, ListScore, Score, Verdict

__all__ = ["Change", "FieldScore", "ListScore", "Score", "Verdict", "score"]
