"""How long the scheduler takes over one 100 ms tick of simulated bids: `python -m bench.scheduler`."""

import time

import numpy as np

from foveate.attention.bids import BID, Urgency
from foveate.attention.scheduler import Scheduler
from foveate.boxes import Array
from foveate.tuning import Tuning

BIDS_A_CAMERA = 10
CALLS_A_CAMERA = 1.25
"""A second: the rate of eight cameras at a budget of 10."""
TICKS = 100


def simulated(cameras: int, rng: np.random.Generator) -> Array:
    """Mostly crops of one or two people, and every tenth a survey tile."""
    bids = np.zeros(cameras * BIDS_A_CAMERA, BID)
    bids["camera"], bids["look"] = np.divmod(np.arange(len(bids)), BIDS_A_CAMERA)
    bids["size"] = np.where(bids["look"][:, None] == 0, 204, rng.integers((45, 70), (120, 130), (len(bids), 2)))
    bids["value"] = rng.exponential(0.3, len(bids))
    bids["urgency"] = rng.choice([Urgency.RIDER, Urgency.CROSSED], len(bids))
    return bids


def main() -> None:
    print("| Cameras | Bids a tick | Calls a tick | Median ms | Worst ms |\n| --- | --- | --- | --- | --- |")
    for cameras in 10, 100, 1000:
        rng, rows = np.random.default_rng(0), []
        scheduler = Scheduler(cameras * CALLS_A_CAMERA, (416, 416), Tuning(), start_s=1.0)
        for tick in range(TICKS + 20):
            bids, began = simulated(cameras, rng), time.perf_counter()
            grants, _ = scheduler.grant(bids, 1 + tick / 10)
            rows.append((1e3 * (time.perf_counter() - began), len(np.unique(grants["call"]))))
        ms, calls = np.array(rows[-TICKS:]).T
        print(f"| {cameras:,} | {len(bids):,} | {calls.mean():.0f} | {np.median(ms):.1f} | {ms.max():.1f} |")


if __name__ == "__main__":
    main()
