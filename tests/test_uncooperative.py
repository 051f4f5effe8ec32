"""Promises 10 and 11 against a model that does not cooperate. stress.uncooperative runs more."""

from collections import defaultdict

from tests.uncooperative.trial import Trial

ONCE_FALSE = [22383]  # a list of plain values was mended by the indexes of another


async def test_every_run_ends_with_the_true_value_or_an_error():
    trials = [await Trial(seed).run() for seed in (*range(600), *ONCE_FALSE)]
    false = [trial for trial in trials if trial.outcome == "false"]
    assert not false, f"False for the seeds {[trial.seed for trial in false]}\n{false[0]}"

    # A client that always gives up is never wrong, but must not pass.
    outcomes = defaultdict(list)
    for trial in trials:
        for name in ("all", *trial.names):
            outcomes[name].append(trial.outcome)
    shares = {name: each.count("true") / len(each) for name, each in outcomes.items()}
    assert shares["all"] > 0.5, shares
    assert min(shares.values()) > 0.25, shares
