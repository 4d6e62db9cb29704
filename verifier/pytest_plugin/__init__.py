"""verifier's pytest plugins. Each does nothing until it is asked for."""

pytest_plugins = ["verifier.pytest_plugin.specs", "verifier.pytest_plugin.audit"]
