"""Where objects went from one zone or line to the next."""

from typing import Any

import orjson

from foveate.store.database import Db

_STEPS = """
    SELECT before, topic, count(*) FROM (
        SELECT topic, lag(topic) OVER (PARTITION BY visit ORDER BY id) AS before FROM events INDEXED BY events_by_topic
        WHERE topic IN (SELECT value FROM json_each(?)) AND at_utc >= ? AND at_utc < ?
    ) WHERE before NOT NULL GROUP BY before, topic
"""


def flows(db: Db, camera: str, class_name: str, span_utc: tuple[float, float]) -> list[dict[str, Any]]:
    """How often one entry or crossing followed another of the same object, most often first. "" is any class."""
    topics = db.execute(
        "SELECT id, zones, line FROM topics WHERE camera = ? AND event IN ('enter', 'cross') AND ? IN ('', class)"
        " AND dated",
        (camera, class_name),
    )
    places = {topic: ("lines", line) if line else ("zones", orjson.loads(zones)[0]) for topic, zones, line in topics}
    totals: dict[tuple[Any, Any], int] = {}
    for before, topic, number in db.execute(_STEPS, (orjson.dumps(list(places)).decode(), *span_utc)):
        step = places[before], places[topic]
        totals[step] = totals.get(step, 0) + number
    ranked = sorted(totals.items(), key=lambda item: (-item[1], item[0]))
    return [{"from": start, "to": end, "count": number} for (start, end), number in ranked]
