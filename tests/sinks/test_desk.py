import pytest

from foveate.errors import UsageError
from foveate.events import faults
from foveate.store import standing
from tests.made import GATE, at, event, killed, lines, record, report

RULES = {"night": {}, "day": {}}
SITE = {"live": True, "cameras": {"gate": GATE | {"alerts": RULES}, "yard": GATE | {"alerts": {"day": {}}}}}


def alert(number, rule="night", **more):
    return event(number, "alert", rule=rule, **at(number) | more)


def logged(publisher, *names):
    events = lines(publisher.folder / "events.jsonl")
    return [tuple(each.get(name) for name in ("event", *names)) for each in events if each["event"] != "down"]


def test_a_disarmed_rule_or_site_raises_nothing_and_each_switch_is_an_event(publish):
    desk = (publisher := publish(**SITE)).desk
    for rule, armed in ("night", False), ("night", False), ("", False), ("", True), ("night", True):
        desk.switch(rule, armed, "page")
        publisher.write(report(events=[alert(1)]))
    with pytest.raises(UsageError, match="no such rule"):
        desk.switch("dusk", False, "page")
    publisher.close()
    assert logged(publisher, "camera", "rule") == [
        ("disarm", "gate", "night"),
        *[(kind, camera, None) for kind in ("disarm", "arm") for camera in ("gate", "yard")],
        ("arm", "gate", "night"),
        ("alert", "gate", "night"),
    ]


def test_what_is_disarmed_and_what_waits_outlast_a_kill(publish, monkeypatch):
    monkeypatch.setattr(standing, "MOST_WAITING", 4)
    publisher, alerts = publish(**SITE), [alert(number) for number in range(6)]
    uids = [each.fields["uid"] for each in alerts]
    publisher.write(report([record() | at(6)], alerts))
    assert list(publisher.desk.standing.waiting) == uids[2:]
    publisher.desk.acknowledge(uids[3], True, "page")
    publisher.desk.acknowledge(uids[5], False, "page")
    publisher.desk.switch("day", False, "mqtt")
    killed(publisher)
    after = publish(**SITE).desk.standing
    assert (list(after.waiting), list(after.disarmed)) == ([uids[4]], ["day"])


def test_a_camera_that_stays_covered_raises_one_alert_through_a_restart_and_another_after_it_was_clear(publish):
    site = {"live": True, "cameras": {"gate": GATE | {"alerts": {"blind": {"covered": 10}}}}}

    def play(publisher, states):
        for time_s, unusable in states:
            publisher.write(report(time_s=time_s, unusable=unusable))
        publisher.close()
        return logged(publisher, "reason", "duration")

    first = [("alert", "dark", 10)]
    assert play(publish(**site), [(0, "covered"), (9, None), (10, "covered"), (19, "dark"), (20, "dark")]) == first
    assert play(publish(**site), [(0, None), (1, "dark"), (30, "dark")]) == first
    again = play(publish(**site), [(0, None), (faults.CLEAR_S, None), (6, "covered"), (17, "covered")])
    assert again == [*first, ("clear", None, None), ("alert", "covered", 11)]


def test_a_camera_that_is_down_for_long_enough_raises_its_alert_once_it_is_armed(publish):
    rules = {"lost": {"down": 0}, "long lost": {"down": 3600}, "blind": {"covered": 0}}
    publisher = publish(live=True, cameras={"gate": GATE | {"alerts": rules}})
    publisher.write(report(state="connecting"))
    publisher.desk.switch("", False, "page")
    publisher.write(down := report(state="down", reason="no answer"))
    publisher.desk.switch("", True, "page")
    publisher.write(down)
    publisher.write(down)
    publisher.close()
    assert logged(publisher, "rule", "fault", "reason")[2:] == [("alert", "lost", "down", "no answer")]
    assert not publisher.failures()


def test_footage_with_no_date_is_warned_of_once_if_a_rule_has_hours(publish):
    publisher = publish(cameras={"gate": {"source": "a.mp4", "alerts": {"night": {"hours": "22-6"}}}})
    for frame in range(2):
        publisher.write(report([record(frame)]))
    assert publisher.problems() == ["gate: its footage has no date, so rules with `hours` or `days` are always on."]
