"""Stops a run of files at random moments, resumes it until it is done, and compares it with an unbroken one.

python -m tests.pipeline.stops CONFIG.yaml FOLDER SEEDS STOPS

Each part is a fork of this process, which spares it the imports. A fault strikes at a random step, and steps lie on
both sides of each report, file and transaction, where a timer would seldom fall.
"""

import itertools
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import traceback
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

from foveate.cli.main import main
from foveate.machine import ONE_THREAD

SIGNALS = {"SIGTERM": signal.SIGTERM, "kill -9": signal.SIGKILL}
FAULTS = *SIGNALS, "full disk"


def fork(config, out, fault=None, at_step=0):
    """Runs the command. Returns its exit status, and what it said. If it ended by itself, that ends with its steps."""
    from foveate.sinks.publisher import Publisher
    from foveate.store import folder, writer

    said, steps = out.parent.with_name("said.txt"), itertools.count(1)

    def step():
        if next(steps) == at_step:
            fill(out.parent) if fault == "full disk" else os.kill(os.getpid(), SIGNALS[fault])

    def stepping(action):
        return lambda *arguments: (step(), action(*arguments), step())[1]

    if not (child := os.fork()):
        log, status = os.open(said, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 70
        try:
            for stream in 1, 2:
                os.dup2(log, stream)
            for owner, name in (
                (folder, "append"),
                (folder, "replace"),
                (writer.Writer, "_transact"),
                (Publisher, "write"),
            ):
                setattr(owner, name, stepping(getattr(owner, name)))
            sys.argv = ["foveate", "run", str(config), "--out", str(out)]
            main()
        except SystemExit as ending:
            status = ending.code or 0
            print(next(steps), flush=True)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    (out.parent / "ballast").unlink(missing_ok=True)
    assert status in {None: [0], "SIGTERM": [0], "kill -9": [0, -9], "full disk": [0, 1, 2]}[fault], said.read_text()
    return status, said.read_text()


def fill(disk):
    """Where no small disk can be mounted, no file may grow instead."""
    if not disk.is_mount():
        return resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
    with suppress(OSError), (disk / "ballast").open("wb", buffering=0) as file:
        while file.write(bytes(1 << 20)):
            pass


def outcome(out):
    from foveate.store.results import Results

    frames, events = ([json.loads(line) for line in (out / f"{log}.jsonl").open()] for log in ("frames", "events"))
    summary, results = json.loads((out / "summary.json").read_bytes()), Results.of(out)
    assert summary["finished"] and not list(out.glob("2*")) and not results.damage() and (out / "report.html").exists()
    assert all((out / one[name]).exists() for one in events for name in ("picture", "view", "clip") if name in one)
    assert len({one["uid"] for one in events}) == len(events)
    kinds = Counter(f"{one['event']} {one.get('rule') or one.get('direction') or ''}".strip() for one in events)
    rows = [row.split(",") for row in (out / "counts.csv").read_text().splitlines()[1:]]
    assert sum(int(row[-1]) for row in rows if row[3] and row[6] == "in") == kinds["enter"]
    assert kinds["start"] == kinds["end"] == sum(summary["found"].values()) and summary["frames"] == len(frames)
    return sorted((one["camera"], one["frame"], one["time"]) for one in frames), kinds


def compare(config, folder, seeds, stops):
    """Returns the events of the unbroken run by kind, and for each seed its faults and its events."""
    (disk := folder / "disk").mkdir(parents=True)
    with ExitStack() as stack:
        if not subprocess.run(
            ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", disk], capture_output=True
        ).returncode:
            stack.callback(subprocess.run, ["umount", "--lazy", disk])
        steps = int(fork(config, out := disk / "run")[1].split()[-1])
        frames, wanted = outcome(out)
        found = []
        for seed in range(seeds):
            rng = random.Random(seed)
            shutil.rmtree(out)
            faults = []
            for fault in itertools.islice(itertools.cycle(FAULTS), seed, seed + stops):
                status, said = fork(config, out, fault, rng.randint(1, 2 * steps // (stops + 1)))
                if not status and "Results:" in said and "Stopped before the end" not in said:
                    break
                faults.append(fault)
            else:
                fork(config, out)
            got = outcome(out)
            assert got[0] == frames, "not each frame has one record"
            found.append({"faults": faults, "events": got[1]})
    return {"unbroken": wanted, "stopped": found}


if __name__ == "__main__":
    os.environ.update(ONE_THREAD)
    import foveate.cli.console
    import foveate.engine.local
    import foveate.pipeline.single  # noqa: F401

    print(json.dumps(compare(Path(sys.argv[1]), Path(sys.argv[2]), *map(int, sys.argv[3:]))))
