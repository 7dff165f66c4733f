"""A small scenario with both games, and helpers that capture input errors."""

import subprocess
import sys

import pytest

import convoy

SCENARIO_TOML = """\
seed = 1
turn = 0.5

[map]
size = [60, 40]
obstacles = [
    { terrain = "forest", polygon = [[20, 3], [40, 3], [40, 37], [20, 37]] },
    { terrain = "wall", polygon = [[2, 2], [8, 2], [8, 8], [2, 8]] },
]

[travellers.A]
source = [10, 15]
destination = [50, 15]
offers = { name = "mcs", slack = 2 }

[travellers.B]
source = { x = [9, 11], y = [24, 26] }
destination = [50, 25]
speed = 1

[domain]
pie = true

[negotiators.P]
offers = "random"

[negotiators.Q]
accept = "next"
"""


def write_scenario_file(directory, text=SCENARIO_TOML, name="study.toml"):
    path = directory / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def get_error_message(function, *arguments, **options):
    with pytest.raises(convoy.InputError) as exception_info:
        function(*arguments, **options)
    return str(exception_info.value)


_RESOURCE_LIMITED_SCRIPT = """
import resource, sys, time
import convoy, convoy.scenario.loader, convoy.formats.maps.loader
resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 15,) * 2)
resource.setrlimit(resource.RLIMIT_DATA, (1_500_000_000,) * 2)
for path in sys.argv[1:]:
    try:
        if path.endswith("toml"):
            convoy.load_scenario(path)
        else:
            convoy.load_map(path, planar=True, walls="*")
    except convoy.InputError as error:
        print(error)
"""


def get_errors_under_resource_limits(paths):
    """Load `paths` in a subprocess with memory and CPU limits, and return the error messages."""
    command = [sys.executable, "-c", _RESOURCE_LIMITED_SCRIPT, *map(str, paths)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
