import runpy

import pytest

from tests.support.photos import get_real_data_path


@pytest.fixture
def report(capsys):
    def print_line(line):
        with capsys.disabled():
            print(f"\n{line}", end=" ")

    return print_line


@pytest.fixture
def check(report, subtests):
    """A function that prints a result beside its limit and goal, and fails the benchmark if it is past the limit.

    The limits are a little worse than the figures in docs/benchmarks.md.
    The benchmark continues after a failure, so that all its results are printed.
    """

    def check_result(description, value, *, at_least=None, at_most=None, goal=None):
        limits = {"floor": at_least, "ceiling": at_most, "goal": goal}
        details = ", ".join(f"{name} {limit:g}" for name, limit in limits.items() if limit is not None)
        report(f"{description}: {value:.4g} ({details})")
        with subtests.test(description):
            assert at_least is None or value >= at_least
            assert at_most is None or value <= at_most

    return check_result


@pytest.fixture(scope="session")
def score_horizons():
    """A function of a file name and its layers, which returns the boundary score of the real data's scorer."""
    table = get_real_data_path("profiles/annotated") / "boundaries.csv"
    scorer = runpy.run_path(str(table.parents[3] / "score_horizons.py"))
    truth = {path.name: layers for path, layers in scorer["read_pits"](table).items()}
    return lambda name, layers: scorer["score"](truth[name], layers)
