"""A small process that outlives the run's own, if that is killed, to clear Ray away.

Left to themselves, Ray's processes would run on, and its folder would stay.
"""

import shutil
import sys
import time
from contextlib import suppress


def sweep(home: str) -> None:
    """End the Ray processes that were given this private HOME, and remove it."""
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error):
            command = " ".join(process.cmdline())
            if (command.startswith("ray::") or home in command) and process.environ().get("HOME") == home:
                process.kill()
    shutil.rmtree(home, ignore_errors=True)


if __name__ == "__main__":
    sys.stdin.read()  # It ends when the run's process does.
    sweep(sys.argv[1])
    time.sleep(0.5)
    sweep(sys.argv[1])  # for one that was just being started
