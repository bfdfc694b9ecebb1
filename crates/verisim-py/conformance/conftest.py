"""Each suite runs twice: against Verisim, and against a plain local shell, which is the baseline.

The run succeeds if Verisim passes all that the baseline passes, but for the cases in `CANNOT_PASS`.
"""

import os
from collections import defaultdict

import pytest

import verisim

# Each must fail, so that the list cannot go stale.
UNFINISHED = "It waits for a file that a running command has written, and that is not real until the command ends."
CANNOT_PASS = {
    "test_cancellation_stops_foreground_work": UNFINISHED,
    "test_destroying_environment_during_command_raises_unavailable": UNFINISHED,
}

results = defaultdict(dict)


@pytest.fixture(params=["verisim", "local"])
def side(request, record_property):
    record_property("side", request.param)
    return request.param


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """An empty directory to work in, beside a home of its own."""
    if os.geteuid() == 0:
        pytest.exit("As root, Inspect's suite would add users to this machine. Use .ci/conformance.", 2)
    for name in ("project", "home"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "project"


@pytest.fixture
def workspace(project):
    with verisim.Workspace(project, task="conformance", exact_root=True) as opened:
        yield opened


@pytest.fixture
def anyio_backend():
    return "asyncio"


def pytest_runtest_logreport(report):
    side = dict(report.user_properties).get("side")
    if side is not None and (report.when == "call" or not report.passed):
        suite = report.nodeid.split("::")[0].rpartition("test_")[2].removesuffix(".py")
        case = report.nodeid.split("::")[-1].partition("[")[0]
        results[suite, case][side] = report.outcome


def surprises():
    for (suite, case), sides in results.items():
        is_behind = sides.get("local") == "passed" and sides.get("verisim") != "passed"
        if is_behind != (case in CANNOT_PASS):
            yield f"{suite} {case}: {sides}"


def pytest_sessionfinish(session, exitstatus):
    # Failures that the baseline shares are the suite's own.
    if exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        suites = {suite for suite, _ in results}
        with_baseline = {suite for (suite, _), sides in results.items() if sides.get("local") == "passed"}
        session.exitstatus = int(any(surprises()) or not suites or suites != with_baseline)


def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    write("\n| Suite | Cases | Verisim | Local shell |\n|---|---|---|---|")
    for name in sorted({suite for suite, _ in results}):
        cases = [sides for (suite, _), sides in results.items() if suite == name]
        passed = [sum(sides.get(side) == "passed" for sides in cases) for side in ("verisim", "local")]
        write(f"| {name} | {len(cases)} | {passed[0]} | {passed[1]} |")
    write("")
    for (suite, case), sides in results.items():
        if set(sides.values()) != {"passed"}:
            write(
                f"{suite} {case}: verisim {sides.get('verisim')}, local {sides.get('local')}. {CANNOT_PASS.get(case, '')}"
            )
    for surprise in surprises():
        write(f"UNEXPECTED {surprise}", red=True)
