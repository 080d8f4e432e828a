from datetime import UTC, datetime, timedelta

import pytest

from foveate.settings import Rule
from foveate.sources.wallclock import zone_of


def hours_on(rule, first_utc, hours, zone="europe/berlin"):
    """For how long the rule is on, in so many hours from that time."""
    first = datetime.fromisoformat(first_utc).replace(tzinfo=UTC)
    moments = (first + timedelta(minutes=30 * n) for n in range(2 * hours))
    return sum(Rule(**rule).is_on(moment.isoformat(), zone_of(zone)) for moment in moments) / 2


@pytest.mark.parametrize("typed", ["22:00-06:00", "22-6", "10pm to 6 a.m.", " 22.00 – 6.00", "2200-0600", "10 PM-6AM"])
def test_hours_are_read_as_people_type_them(typed):
    assert Rule(hours=typed).hours == "22:00-06:00"


@pytest.mark.parametrize("typed", [["Fri", "saturday"], "fri-sat", "SAT, fr"])
def test_days_are_read_as_people_type_them(typed):
    assert Rule(days=typed).days == ["fri", "sat"]


@pytest.mark.parametrize("rule", [{"hours": "22"}, {"hours": "25-6"}, {"hours": "1-2, 3-4"}, {"days": "s"}])
def test_unclear_hours_and_days_are_refused_with_an_example(rule):
    with pytest.raises(ValueError, match="like"):
        Rule(**rule)


def test_a_night_belongs_to_the_day_on_which_it_begins():
    friday = {"hours": "22:00-06:00", "days": ["fri"]}
    assert hours_on(friday, "2027-01-08T21:00", 8) == hours_on(friday, "2027-01-04T00:00", 7 * 24) == 8
    assert hours_on({"days": "weekend"}, "2027-01-08T23:00", 48) == 48
    assert hours_on({"days": "weekend"}, "2027-01-04T00:00", 7 * 24) == 48


@pytest.mark.parametrize(("noon", "hours"), [("2027-03-27T12:00", 7), ("2027-10-30T12:00", 9)])
def test_a_night_follows_the_clock_through_a_change_of_summer_time(noon, hours):
    assert hours_on({"hours": "22:00-06:00", "days": ["sat"]}, noon, 24) == hours
