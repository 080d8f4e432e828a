import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveate.attention.bids import BID, Urgency
from foveate.attention.scheduler import Scheduler
from foveate.boxes import shared_areas
from foveate.tuning import Tuning

CANVASES = st.sampled_from([(416, 416), (640, 384), (224, 224), (1280, 1280), (320, 640)])


def bids_of(rng, count, canvas=(416, 416), urgency=None):
    bids = np.zeros(count, BID)
    bids["camera"], bids["look"] = rng.integers(0, 5, count), np.arange(count)
    bids["size"] = np.maximum(rng.random((count, 2)) ** 3 * canvas, 8)
    bids["value"] = rng.random(count) + 0.01
    bids["urgency"] = rng.integers(0, 3, count) if urgency is None else urgency
    return bids


@given(st.integers(0, 2**32), st.floats(0.2, 50), st.sampled_from([None, Urgency.DUE, Urgency.TOGETHER]))
def test_calls_never_exceed_the_budget_for_the_time_so_far_plus_a_second(seed, budget, urgency):
    rng, scheduler, calls = np.random.default_rng(seed), Scheduler(budget, (416, 416), Tuning()), 0
    for time_s in np.append(0, rng.exponential(0.2, 20).cumsum()):
        grants, _ = scheduler.grant(bids_of(rng, rng.integers(0, 60), urgency=urgency), time_s)
        calls += len(set(grants["call"]))
        assert calls <= budget * (time_s + 1) + 1e-6


@given(st.integers(0, 2**32), st.integers(1, 500), CANVASES)
def test_without_a_budget_every_bid_that_asks_is_placed_once_inside_a_canvas_and_clear_of_others(seed, count, canvas):
    bids = bids_of(np.random.default_rng(seed), count, canvas)
    grants, _ = Scheduler(None, canvas, Tuning()).grant(bids, 0)
    assert set(bids["look"][bids["urgency"] > Urgency.RIDER]) <= set(grants["look"])
    assert len(set(grants["look"])) == len(grants)
    assert (grants["size"] >= bids["size"][grants["look"]] - 1).all()
    xyxy = np.column_stack([grants["xy"], grants["xy"] + grants["size"]])
    assert (xyxy >= 0).all() and (xyxy[:, 2:] <= canvas).all()
    clashes = (shared_areas(xyxy, xyxy) > 0) & (grants["call"] == grants["call"][:, None])
    assert clashes.sum() == len(grants)


@given(st.integers(0, 2**32))
def test_the_order_in_which_bids_arrive_changes_nothing(seed):
    rng = np.random.default_rng(seed)
    bids = bids_of(rng, 80)
    bids["value"] = bids["value"].round(1) + 0.1
    first, second = (Scheduler(3, (416, 416), Tuning()).grant(b, 0)[0] for b in (bids, rng.permutation(bids)))
    assert first.tobytes() == second.tobytes()


def test_riders_alone_open_no_call():
    bids = bids_of(np.random.default_rng(0), 50, urgency=Urgency.RIDER)
    assert not len(Scheduler(10, (416, 416), Tuning()).grant(bids, 5)[0])


def test_the_price_falls_to_nothing_while_no_call_is_made():
    scheduler = Scheduler(2, (416, 416), Tuning())
    _, market = scheduler.grant(bids_of(np.random.default_rng(0), 200, urgency=Urgency.DUE), 0)
    assert market.opens_s == pytest.approx(0.5, abs=1e-3)
    assert market.price_at(0) is None
    assert market.price > market.price_at(1) > market.price_at(10) == 0
    assert scheduler.grant(np.zeros(0, BID), 1)[1].price == pytest.approx(market.price_at(1))


def test_a_full_pool_limits_the_calls():
    bids = bids_of(np.random.default_rng(0), 300, urgency=Urgency.DUE)
    assert len(set(Scheduler(None, (416, 416), Tuning()).grant(bids, 0, room=2)[0]["call"])) == 2


def test_a_restarted_scheduler_gets_no_second_head_start():
    bids = bids_of(np.random.default_rng(0), 300, urgency=Urgency.DUE)
    assert not len(Scheduler(10, (416, 416), Tuning(), 60.0).grant(bids, 60.0)[0])
