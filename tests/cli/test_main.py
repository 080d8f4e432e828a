import subprocess
import sys
from importlib.metadata import version


def said(flag):
    return subprocess.run([sys.executable, "-m", "foveate", flag], capture_output=True, text=True, check=True).stdout


def test_the_version_can_be_asked_for():
    assert said("--version") == f"foveate {version('foveate')}\n"


def test_the_list_of_commands_cuts_no_description_short():
    commands = said("--help").partition("Commands:")[2]
    assert "review" in commands and "..." not in commands
