"""Every route, page, action, command and periodic task, on synthetic surveys of three sizes."""

import shutil
from collections import defaultdict
from itertools import chain

import pytest
from django.conf import settings

from tests.benchmarks.scaling.ceilings import CEILINGS_SECONDS
from tests.benchmarks.scaling.commands import iter_command_operations
from tests.benchmarks.scaling.console import iter_console_operations
from tests.benchmarks.scaling.measurement import measure_cost
from tests.benchmarks.scaling.replication import replicate_rows
from tests.benchmarks.scaling.routes import iter_route_operations
from tests.benchmarks.scaling.survey import UNIT_SIZE, add_unique_records, create_survey
from tests.support import databases

pytestmark = pytest.mark.benchmark

SIZES = (1000, 10_000, 100_000)
MAX_GROWTH = 15  # of the CPU time, for ten times the observations
NOISE_SECONDS = 0.1
DEFAULT_CEILING_SECONDS = 0.5
MAX_QUERY_GROWTH = 10  # for ten times the observations, unless the operation has a ceiling of its own


def iter_operations(survey):
    """Return the reads first, since a write that is rolled back leaves dead rows."""
    operations = chain(iter_route_operations(survey), iter_console_operations(survey), iter_command_operations(survey))
    return sorted(operations, key=lambda operation: operation.writes)


def restore_files(survey):
    """Copy back the stored files that an operation has deleted."""
    snapshot = survey.directory / "files"
    for directory, _, names in snapshot.walk():
        target = settings.HOME / "files" / directory.relative_to(snapshot)
        if names and not all((target / name).exists() for name in names):
            shutil.copytree(directory, target, dirs_exist_ok=True)


def measure_operations(survey):
    """Return the cost of each operation by name, or the exception that it raised."""
    results = {}
    for operation in iter_operations(survey):
        try:
            results[operation.name] = measure_cost(operation, lambda: restore_files(survey))
        except Exception as error:
            results[operation.name] = error
    return results


def find_problem(name, costs):
    """Return what is wrong with an operation's costs at the three sizes, or None."""
    if errors := [cost for cost in costs if isinstance(cost, Exception)]:
        return repr(errors[0])[:300]
    _, usual, large = costs
    ceiling = CEILINGS_SECONDS.get(name)
    if large.cpu_seconds > (ceiling or DEFAULT_CEILING_SECONDS):
        return f"{large.cpu_seconds:.2f} s is above its ceiling of {ceiling or DEFAULT_CEILING_SECONDS} s"
    if large.cpu_seconds > NOISE_SECONDS + MAX_GROWTH * usual.cpu_seconds:
        return f"it grows from {usual.cpu_seconds:.2f} to {large.cpu_seconds:.2f} s"
    if not ceiling and large.query_count > usual.query_count + MAX_QUERY_GROWTH:
        return f"its queries grow from {usual.query_count} to {large.query_count}"
    return None


def format_costs(costs):
    if any(isinstance(cost, Exception) for cost in costs):
        return "failed"
    milliseconds = "".join(f"{1000 * cost.cpu_seconds:8,.0f}" for cost in costs)
    return f"{milliseconds} ms {''.join(f'{cost.query_count:6}' for cost in costs)} queries"


def test_nothing_grows_faster_than_its_job(django_db_setup, django_db_blocker, report, tmp_path):
    costs_by_name = defaultdict(list)
    with django_db_blocker.unblock(), databases.create_empty_database() as template:
        with databases.use_database(template):
            survey = create_survey(tmp_path)
        shutil.copytree(settings.HOME / "files", tmp_path / "files")
        for size in SIZES:
            with databases.copy_database(template) as name, databases.use_database(name):
                replicate_rows(survey.unit_ids, size // UNIT_SIZE - 1)
                add_unique_records(survey.campaign)
                for operation_name, cost in measure_operations(survey).items():
                    costs_by_name[operation_name].append(cost)

    complete_costs = {name: costs for name, costs in costs_by_name.items() if len(costs) == len(SIZES)}
    report(f"{len(complete_costs)} operations, with {', '.join(f'{size:,}' for size in SIZES)} observations")
    for name, costs in complete_costs.items():
        report(f"{format_costs(costs)}  {name}")
    problems = {name: find_problem(name, costs) for name, costs in complete_costs.items()}
    assert not {name: problem for name, problem in problems.items() if problem}
