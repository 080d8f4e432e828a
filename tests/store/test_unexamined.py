import pytest

from foveate.attention.coverage import CAUSES
from foveate.pipeline.resume import WithEarlier
from foveate.store.summary import combined
from foveate.store.unexamined import ADVICE, unexamined
from tests.made import report


def summary(share=None, **causes):
    camera = {"missed_share": share or sum(causes.values()), "missed_causes": causes, "time_s": 60, "found": {}}
    return {"cameras": {"road": camera}, "budget": 10, "detector_calls": 600, "live": True, "finished": True}


@pytest.mark.parametrize("cause", ADVICE)
def test_each_cause_has_its_own_remedy_and_only_one_blames_the_budget(cause):
    (said,) = unexamined(summary(0.9, **{cause: 0.9} if cause != "unknown" else {}), mapped=False).warnings
    assert said.startswith(f"Never examined: 90% of road. {ADVICE[cause]}")
    assert ("--budget" in said) == (cause == "budget")


def test_a_bright_sky_is_no_alarm_but_washed_out_ground_is():
    road = unexamined(summary(glare=0.22, dark=0.01), mapped=False)
    assert road.shares == {"road": 0.01} and "22%" not in str(road.warnings) and "22% of road" in road.notes[0]
    assert unexamined(summary(glare=0.22), mapped=True).shares == {"road": 0.22}


def test_causes_are_added_up_on_a_resume_and_several_runs_show_the_worst():
    before = report(frames=10, missed_share=0.8, missed_causes={"dark": 0.4, "budget": 0.4})
    whole = WithEarlier(before)(report(frames=30, missed_share=0.2, missed_causes={"dark": 0.2})).cameras["gate"]
    assert (whole.missed_share, whole.missed_causes) == (0.35, {"dark": 0.25, "budget": 0.1})
    both = combined([summary(dark=0.4) | {"started": ""}, summary(budget=0.1)])
    assert both["cameras"]["road"]["missed_causes"] == {"dark": 0.4}


def test_every_cause_has_advice():
    assert ADVICE.keys() - {"unknown"} == set(CAUSES) - {"bars"}
