"""The scenarios run through the plugin in `harness/plugin/`; `pytester` is for its own tests."""

pytest_plugins = ["harness.plugin", "pytester"]
