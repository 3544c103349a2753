"""The pytest plugin. It loads in every project that installs us, so it imports next to nothing.

The rest loads only when a scenario is collected, a fixture is used or an option is given.
"""

import re
import sys
from typing import TYPE_CHECKING, Any

import pytest

from harness.plugin.options import add_options, any_option_given, with_paths_joined

if TYPE_CHECKING:
    from harness.plugin.fixtures import Endpoints
    from harness.plugin.recorder import Recorder

CELL_ID_PATTERN = r"::(\w+\[.*\w+-(?:amd64|s390x)-to-\w+-(?:amd64|s390x)\])$"


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser)


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    """pytest looks for its settings before it knows our options, and takes their values for tests.

    So a report's folder outside the project would hide the project's settings, here or from
    xdist's workers. With the values joined to their options, it starts again and finds them.
    """
    given = config.invocation_params
    if (joined := with_paths_joined(given.args)) == [*given.args]:
        return None
    return pytest.main(joined, given.plugins)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "cross_arch: runs TensorFlow on amd64 and on s390x")
    config.pluginmanager.register(_Starter(config), "xarch-starter")


def pytest_pycollect_makeitem(collector: pytest.Collector, obj: object) -> list[pytest.Item] | None:
    module = sys.modules.get("harness.engine.scenario")
    if module is None or not isinstance(obj, module.Scenario):
        return None
    from harness.plugin.items import items_for

    return items_for(collector, obj)


@pytest.fixture(scope="session")
def xarch(pytestconfig: pytest.Config) -> "Endpoints":
    """The endpoints by name, such as `xarch["cc-s390x"]`. Each is set up on first use."""
    from harness.plugin.fixtures import Endpoints
    from harness.plugin.state import state_of

    return Endpoints(state_of(pytestconfig).pool)


class _Starter:
    """Brings in the recorder once it is known that this session has to do with us."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._is_controller = not hasattr(config, "workerinput")
        self._not_collected: list[str] = []

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        from harness.plugin.state import state_of

        node.workerinput["xarch"] = state_of(self._config).plan.packed()

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session
        if self._is_controller and any_option_given(self._config):
            self._recorder().check_options()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._not_collected.append(report.nodeid)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if "harness.plugin.items" in sys.modules:
            from harness.plugin.selecting import select_and_order

            select_and_order(self._config, items)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if not self._config.option.collectonly:
            self._collected([item.nodeid for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._collected(ids)

    def _collected(self, node_ids: list[str]) -> None:
        cells = [found[1] for name in node_ids if (found := re.search(CELL_ID_PATTERN, name))]
        if not cells and not any_option_given(self._config):
            return
        self._listen()
        if self._is_controller:
            for node_id in self._not_collected:
                self._recorder().note_collection_failure(node_id)
            if cells:
                self._recorder().expect(cells)

    def _listen(self) -> None:
        from harness.plugin.interrupts import Interrupts

        if not self._config.pluginmanager.has_plugin("xarch-interrupts"):
            self._config.pluginmanager.register(Interrupts(self._session), "xarch-interrupts")

    def _recorder(self) -> "Recorder":
        from harness.plugin.recorder import recorder_of

        self._listen()
        return recorder_of(self._config)
