from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foveate.settings import Camera
from foveate.sources.dating import recording_at, set_starts
from foveate.sources.filenames import read_name

NIGHT = datetime(2027, 1, 2, 3, 15)


def clocks(*names):
    """What these names of one folder are read as. As photos, they need not exist."""
    recordings = [recording_at(Path("/nvr", f"{name}.jpg"), Camera(source="/nvr")) for name in names]
    set_starts(recordings, UTC)
    return [one.clock for one in recordings]


@pytest.mark.parametrize(
    "name",
    [
        *(
            "20270102_031500",
            "ch01_20270102031500",
            "VID_20270102_031500123",
            "2027-01-02 03-15-00",
            "2027-1-2 3.15.00",
        ),
        *("NVR_ch1_main_20270102031500_20270102033000", "DJI_20270102031500_0001_D", "2027_0102_031500_F"),
        *("gate-2027-01-02T03:15:00", "2027-01-02_03h15m00s", "Screen Recording 2027-01-02 at 3.15.00\u202fAM"),
        *(
            "2001_20270102-031500",
            "20270102_031500-0001",
            "20270102_031500_Ampel",
            "20270102031500_Z",
            "2027-01-02 03-15",
        ),
        *("2027-01-02_03-15-00-2027-01-02_03-30-00", "2027-01-02_03-15-00-123456", "2027-01-02T03:15:00-03:30:00"),
        *("RecM02_DST20270102_031500_031530_6D28808_1A468F9", "A270102_031500_031515", "03.15.00_2027-01-02"),
        *(
            "Door - 1-2-2027, 3.15.00am",
            "02.01.2027 03.15.00",
            "2027-01-05/job/02.01.27 03.15.00",
            "2 Jan 2027 03.15.00",
        ),
        *("January 2, 2027 at 3.15.00 a.m.", "2027-01-01/02-01-2027_03-15-00", "2027-01-02_cam1_03-15-00"),
        *("2027-01-02/001/dav/03/03.15.00-03.30.00[R][0@0][0]", "2027-01-02/001/jpg/03/15/00[M][0@0][0]"),
        *("20270102/03-15-00", "2026-12-24/2027-01-02/yard_03.15.00", "2027/01/02/03/15/00", "20270102/03/15"),
        *("20270102/031500", "2027-01-02/03/yard_031500", "2027-01/02/03/yard/15.00", "2027Y01M02D03H/E115M00S60"),
        *(
            "2027-01-02/03/15.00",
            "2027-01-02_03/15m00s",
            "2027年1月2日 03时15分00秒",
            "02.01.2027/03.15.00",
            "2027-01-05/02-01-2027/03.15.00",
            "2027010203/15M00S",
            "2026-12-24 10.00.00/20270102_031500",
        ),
    ],
)
def test_recorders_names_give_their_time(name):
    assert clocks(name) == [NIGHT]


@pytest.mark.parametrize(
    "name",
    [
        *("20270102T031500Z", "2027-01-02T03-15-00-967Z", "PXL_20270102_031500123", "2027-01-02 03.15.00 UTC"),
        *(
            "2027-01-02 - 04.15.00+0100",
            "2027-01-02T08:45:00.25+05:30",
            "2027-01-01T22-15-00-0500",
            "2027-01-01T22-15-00-05-00",
            "2027-01-02 04.15.00_+0100",
        ),
        *("Door 1-2-2027, 4.15.00 GMT+1 - 1-2-2027, 4.20.00 GMT+1", "Door 1-1-2027, 7.15.00pm PST"),
        *("1798859700-1798859760", "yard-1798859700.123456-ab12", "15M00S_1798859700", "2027-01-02/03/yard/15.00"),
    ],
)
def test_a_zone_in_the_name_counts(name):
    assert clocks(name) == [NIGHT.replace(tzinfo=UTC)]


@pytest.mark.parametrize(
    "name",
    [
        *("20271302_031500", "20270102", "00020270102031500", "20270102/000123", "20270102_0315", "IMG_0001"),
        *("02-01-2027_03-15-00", "25.01.27 03.15.00", "12.05.27-12.10.00[R][0@0][0]", "2027-01-02 03.15.00/clip"),
        *(
            "2027-01-05/job/11-12-13 22.30.00",
            "2027-01-02/45.00",
            "2027-01-05/job/02.01.27",
            "2027-01-05/v1.2.3",
            "2027-01-05/IMG_101010",
            "2027-01-05/01/0012",
            "2027-01-05/10.0.0.12",
        ),
    ],
)
def test_other_numbers_and_ambiguous_dates_are_no_time(name):
    assert clocks(name) == [None]


@pytest.mark.parametrize(
    ("name", "neighbour", "clock"),
    [
        ("02-01-2027_03-15-00", "13-01-2027_03-15-00", NIGHT),
        ("01-02-2027_03-15-00", "01-13-2027_03-15-00", NIGHT),
        ("Door - 2-1-2027, 3.15.00am", "Door - 13-1-2027, 3.15.00am", NIGHT),
        ("20270102_031500-0500", "20270102_031400-0499", NIGHT),
        ("2027-01-02/a_031500", "2027-01-02/a_031499", None),
        ("2027-01-02/03.10.27", "2027-01-02/03.15.00", NIGHT.replace(minute=10, second=27)),
        ("20270102/001500", "20270101/234500", NIGHT.replace(hour=0)),
    ],
)
def test_a_name_that_reads_only_one_way_settles_its_neighbours(name, neighbour, clock):
    assert clocks(name, neighbour)[0] == clock


DATES = "%Y%m%d", "%Y-%m-%d", "%Y_%m_%d", "%Y.%m.%d", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"
TIMES = "%H%M%S", "%H-%M-%S", "%H.%M.%S", "%H:%M:%S", "%Hh%Mm%Ss", "%I.%M.%S %p", "%I-%M-%S%p", "%I%M%S_%p"
PATHS = "%Y-%m-%d/%H/%M.%S", "%Y/%m/%d/%H/%M/%S", "%Y%m%d/gate/%H.%M.%S", "%Y-%m/%d/%H/gate 2/%M.%S"
MOMENTS = st.datetimes(datetime(2014, 1, 1), datetime(2039, 12, 31)).map(lambda at: at.replace(microsecond=0, fold=0))
FOLDERS = st.sampled_from(["", "cam 12/", "2026-12-24/export/", "10.0.0.12/"])


@settings(derandomize=True, max_examples=500)
@given(MOMENTS, FOLDERS, st.data())
def test_any_time_that_is_written_into_a_name_is_read_back(moment, folder, data):
    choices = ["", "ch01_", "Front Door - ", "192.168.1.64_01_"], DATES, ["_", " ", "-", " at "], TIMES, ["", "%z"]
    form = "".join(data.draw(st.sampled_from(own)) for own in (*choices, ["", "_ch2", " (1)", "_0001_D"]))
    if "%z" in form:
        moment = moment.replace(tzinfo=timezone(timedelta(hours=data.draw(st.sampled_from([-8, -3.5, 0, 1, 5.75])))))
    assert clocks(folder + moment.strftime(form)) == [moment]


@settings(derandomize=True)
@given(MOMENTS, FOLDERS, st.sampled_from(PATHS))
def test_any_time_that_is_written_into_folders_is_read_back(moment, folder, form):
    assert clocks(folder + moment.strftime(form)) == [moment]


@settings(derandomize=True, max_examples=200)
@given(MOMENTS, st.sampled_from(["%d-%m-%Y", "%m-%d-%Y", "%d.%m.%y", "%y.%m.%d", "%m_%d_%y", "%d%m%Y"]))
def test_a_date_of_uncertain_order_is_right_or_unknown(moment, form):
    assert clocks(moment.strftime(f"{form} %H.%M.%S")) in ([moment], [None])


@settings(derandomize=True, max_examples=300)
@given(st.lists(st.sampled_from([*"0123-_./ :+TZh", "2027", "01", "12", "31", "pm", "Jan", "GMT"]), max_size=30))
def test_any_path_is_read_without_an_error(pieces):
    named = read_name(Path("/nvr", "".join(pieces) + "x.mp4"))
    assert named is None or any(2000 <= at.year < 2100 for at in named.readings.values() if at)
