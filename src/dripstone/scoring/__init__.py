"""Compares a run's records with the truth, to tell whether a change helped."""

from dripstone.scoring.judging import score
from dripstone.scoring.scores import Change, FieldScore, ListScore, Score, Verdict

__all__ = ["Change", "FieldScore", "ListScore", "Score", "Verdict", "score"]
