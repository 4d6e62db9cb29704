"""`pytest --verifier-audit`: audit a suite's own comparisons. Without the flag it imports and patches nothing."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("verifier")
    group.addoption("--verifier-audit", action="store_true", help="find comparisons that could never catch a fault")
    group.addoption(
        "--verifier-out", default="verifier-report", metavar="DIR", help="the audit's reports (default verifier-report)"
    )


def pytest_configure(config: pytest.Config) -> None:
    if not config.getoption("--verifier-audit"):
        return
    if any(config.getoption(name, False) for name in ("collectonly", "help", "showfixtures", "setupplan")):
        return  # no test runs, and the last reports should stay
    from verifier.suite.plugin import Listening, Reporting

    config.pluginmanager.register(listening := Listening(config), "verifier-audit-listening")
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Reporting(config, listening), "verifier-audit-reporting")
