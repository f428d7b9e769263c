import argparse
import subprocess
import sys
from pathlib import Path

import pytest

from roadseg_ros import __version__
from roadseg_ros.cli.main import COMMANDS
from roadseg_ros.cli.options import add_group, read_group
from roadseg_ros.errors import InputError
from roadseg_ros.settings import AdaptSettings, ViewSettings

HELP = """
import sys
from roadseg_ros.cli.main import main
try:
    main(sys.argv[1:])
finally:
    print(*sys.modules, file=sys.stderr)
"""


def parse(group, *arguments, skip=()):
    parser = argparse.ArgumentParser()
    add_group(parser, group, skip)
    return read_group(parser.parse_args(arguments), group)


def test_options_come_back_as_settings():
    assert parse(AdaptSettings, skip=("seed",)) == AdaptSettings()
    assert parse(AdaptSettings, "--teacher", "--seed=3") == AdaptSettings(teacher=True, seed=3)
    view = parse(ViewSettings, "--rotation=180", "--crop-bottom=0.2")
    assert view == ViewSettings(rotation=180, crop_bottom=0.2)


def test_a_value_out_of_range_is_refused():
    with pytest.raises(InputError, match="crop_top must be from"):
        parse(ViewSettings, "--crop-top=5")


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_loads_nothing_heavy(command):
    arguments = [sys.executable, "-c", HELP, *command.split(), "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert done.stdout.startswith(f"usage: roadseg {command}")
    assert not {"numpy", "cv2", "numba", "rclpy"} & set(done.stderr.split())


def test_the_package_and_its_manifest_have_one_version():
    assert f"<version>{__version__}<" in (Path(__file__).parents[2] / "package.xml").read_text()
