"""`convoy check`: runs the contract tests on a user's strategies."""

from pathlib import Path

from convoy.experiment.options import DEFAULT_TIME_LIMIT
from convoy.settings.errors import InputError
lazy from convoy.experiment.contract_tests import ContractViolation, check_strategy
lazy from convoy.scenario.plugins import load_plugin
lazy from convoy.scenario.registry import get_component_registry

EXIT_CONTRACT_VIOLATION = 1


def run_command(file: Path | None = None, /, *, time_limit: float = DEFAULT_TIME_LIMIT) -> int:
    """Run the contract tests on user-defined strategies.

    Parameters
    ----------
    file
        A Python file of strategies. Those from --plugin and installed packages are checked too.
    time_limit
        The timeout for one call of a strategy, in seconds.
    """
    if file is not None:
        load_plugin(file)
    user_classes = [
        component_class
        for classes_by_name in get_component_registry().values()
        for component_class in classes_by_name.values()
        if not component_class.is_builtin()
    ]
    if not user_classes:
        raise InputError(
            f"{file or 'check'}: no strategy to check; expected a Python file whose strategy "
            'classes each set a name, such as name = "my-strategy"'
        )

    exit_status = 0
    for component_class in user_classes:
        try:
            check_strategy(component_class, time_limit=time_limit)
        except (ContractViolation, InputError) as error:
            print(f"FAILED  {component_class.role} {error}", flush=True)
            exit_status = EXIT_CONTRACT_VIOLATION
        else:
            print(f"passed  {component_class.role} '{component_class.name}'", flush=True)
    return exit_status
