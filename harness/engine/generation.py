"""Draws a cell's cases before any is run, so that one model can carry many."""

import math
from unittest import mock

import hypothesis
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants

from harness.engine.profiles import Profile
from harness.engine.scenario import Cases
from harness.values.cases import Case


def draw_cases(cases: Cases, profile: Profile, seed: str) -> list[Case]:
    """The explicit examples, then drawn ones. The same seed gives the same cases."""
    drawn: list[Case] = []
    count = math.floor(profile.generated * cases.share)
    if cases.strategy is not None and count:
        # Spelled out, because on a CI machine Hypothesis's default is to repeat its cases.
        @hypothesis.seed(seed)
        @hypothesis.settings(
            max_examples=count + 1,
            phases=[hypothesis.Phase.generate],
            database=None,
            deadline=None,
            derandomize=False,
            suppress_health_check=list(hypothesis.HealthCheck),
            verbosity=hypothesis.Verbosity.quiet,
        )
        @hypothesis.given(cases.strategy)
        def keep(case: Case) -> None:
            drawn.append(case)

        # Hypothesis also draws literals from whichever local modules happen to be imported, so a
        # seed would give other cases under another runner or -n. It has no setting for that.
        with mock.patch.object(providers, "_get_local_constants", Constants):
            keep()
    # Hypothesis always begins with its simplest case, which would be the same for every seed.
    return list(dict.fromkeys(map(cases.fit, [*cases.examples, *drawn[-count:]])))
