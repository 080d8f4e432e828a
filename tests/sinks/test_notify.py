import pytest

from foveate.errors import UsageError
from foveate.report import Report
from foveate.sinks import courier
from tests.made import GATE, MARKUP, at, event, fetch, jpeg, report
from tests.servers import Ntfy, free_port, wait_for


def alert(number, **more):
    return event(number, "alert", **{"rule": "Tür & night", "zone": "yard"} | at(3600) | more)


def test_an_alert_reaches_ntfy_with_its_picture_and_a_link_that_opens(publish, tmp_path):
    with Ntfy(tmp_path) as ntfy:
        gate = GATE | {"timezone": "Asia/Tokyo"}
        publisher = publish(live=True, serve="0", outputs={"notify": ntfy.address}, cameras={"gate": gate})
        publisher.write(report(events=[event(1), alert(1, **{"class": MARKUP})]))
        (message,) = wait_for(ntfy.messages)
        words, link = message["message"].splitlines()
        assert (message["title"], words) == ("Tür & night at gate", f"{MARKUP} in yard at 10:00:00 on 2023-11-14")
        assert (fetch(message["attachment"]["url"]), fetch(link)) == ((200, jpeg()), (200, jpeg(96)))
        assert "icon" not in message
        publisher.close()
        assert not publisher.failures()


def test_an_address_that_is_down_gets_its_alerts_later_repeats_no_other_and_shows_no_secret(
    publish, tmp_path, monkeypatch
):
    monkeypatch.setattr(courier, "LONGEST_RETRY_S", 0.1)
    monkeypatch.setattr(courier, "FIRST_RETRY_S", 0.1)
    late = Ntfy(tmp_path, topic="sesame", pictures=False)
    with Ntfy(tmp_path) as ntfy:
        site = {"live": True, "outputs": {"notify": [ntfy.address, late.address]}}
        publisher = publish(**site)
        publisher.write(Report(events=[alert(1)]))
        said = wait_for(publisher.problems)
        wait_for(ntfy.messages)
        summary = publisher.close()
        assert "ntfy (address 2 of outputs.notify)" in said[0]
        assert "sesame" not in f"{said}{summary}{publisher.failures()}"
        assert not any(b"sesame" in path.read_bytes() for path in publisher.folder.iterdir() if path.is_file())
        with late:
            publish(**site)
            assert "attachment" not in wait_for(late.messages)[0]
        assert len(ntfy.messages()) == 1


def test_an_address_that_apprise_cannot_use_is_refused_without_being_shown(publish):
    with pytest.raises(UsageError, match=r"^outputs.notify: Apprise can't use address 2\. [^@]*$"):
        publish(outputs={"notify": [f"ntfy://127.0.0.1:{free_port()}/a", "ntfyy://me:sesame@127.0.0.1/a"]})
