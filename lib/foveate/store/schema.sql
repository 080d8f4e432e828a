-- The store of one `out`. Times named `*_utc` are Unix seconds, and `*_s` are on the camera's own clock.

CREATE TABLE home (identity TEXT NOT NULL);  -- The file's inode and path. If they differ, this is a copy.

-- A run has one folder of logs. A resumed run of files and a restarted live site stay the same run.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    folder TEXT NOT NULL UNIQUE,    -- Inside `out`, or '' for `out` itself.
    live INTEGER NOT NULL,
    fingerprint TEXT,
    state TEXT NOT NULL,            -- 'going' (or killed), 'stopped', or 'done': finished, with its report written.
    summary BLOB NOT NULL,          -- As summary.json.
    counters BLOB NOT NULL DEFAULT '[]',    -- The shape of each zone, line and rule, and since when it has counted.
    seq INTEGER NOT NULL DEFAULT 0,         -- Of its last event.
    period TEXT NOT NULL DEFAULT '',
    deleted_until_utc REAL,         -- Retention has deleted its events up to then.
    imported TEXT,                  -- The sizes of the logs that it was imported from.
    damage BLOB NOT NULL DEFAULT '[]'       -- What the importer found to be missing from them.
);

CREATE TABLE cameras (
    run INTEGER NOT NULL, name TEXT NOT NULL, source BLOB, timezone TEXT, memory BLOB,
    PRIMARY KEY (run, name)
);
CREATE TABLE memory_pictures (
    run INTEGER NOT NULL, camera TEXT NOT NULL, name TEXT NOT NULL, jpeg BLOB NOT NULL,
    PRIMARY KEY (run, camera, name)
);

-- What was watched without a break. A camera's last stretch is also its progress.
CREATE TABLE stretches (
    run INTEGER NOT NULL, camera TEXT NOT NULL, number INTEGER NOT NULL, origin TEXT, origin_start REAL NOT NULL,
    from_frame INTEGER NOT NULL, to_frame INTEGER NOT NULL, from_s REAL NOT NULL, to_s REAL NOT NULL,
    from_utc REAL, to_utc REAL, reason TEXT,
    PRIMARY KEY (run, camera, number)
);

-- Each combination of the values that a search can ask for. There are few, however many events there are.
CREATE TABLE topics (
    id INTEGER PRIMARY KEY,
    camera TEXT NOT NULL, event TEXT NOT NULL, class TEXT NOT NULL, zones TEXT NOT NULL, line TEXT NOT NULL,
    dated INTEGER NOT NULL,
    UNIQUE (camera, event, class, zones, line, dated)
);
CREATE TABLE visits (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    track INTEGER NOT NULL, camera TEXT NOT NULL, run INTEGER NOT NULL, at_utc REAL NOT NULL, open INTEGER NOT NULL,
    UNIQUE (track, camera, run)
);
CREATE INDEX open_visits ON visits (run) WHERE open;
CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run INTEGER NOT NULL, seq INTEGER NOT NULL, topic INTEGER NOT NULL, visit INTEGER,
    at_utc REAL NOT NULL,           -- For footage with no date: the run's start plus `time_s`.
    time_s REAL NOT NULL,
    raised_utc REAL NOT NULL,       -- By this machine's clock.
    line BLOB NOT NULL              -- As in events.jsonl. After a `relabel`, only the topic has the right class.
);
CREATE INDEX events_by_topic ON events (topic, at_utc);
CREATE INDEX events_by_run ON events (run, seq);
CREATE INDEX events_by_visit ON events (visit);

CREATE TABLE tallies (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL, camera TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, class TEXT NOT NULL,
    direction TEXT NOT NULL, since TEXT NOT NULL, dated INTEGER NOT NULL, total INTEGER NOT NULL,
    UNIQUE (run, camera, kind, name, class, direction, since, dated)
);
CREATE TABLE counts (
    tally INTEGER NOT NULL, quarter INTEGER NOT NULL, count INTEGER NOT NULL,
    PRIMARY KEY (tally, quarter)
) WITHOUT ROWID;

CREATE TABLE ground (id INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER NOT NULL, period TEXT NOT NULL, line BLOB NOT NULL);
CREATE INDEX ground_by_period ON ground (run, period);

-- The events whose effect still holds. See standing.py.
CREATE TABLE standing (
    id INTEGER PRIMARY KEY, run INTEGER NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, line BLOB NOT NULL,
    UNIQUE (run, kind, name)
);
CREATE INDEX standing_in_order ON standing (run, kind, id);

CREATE TABLE verdicts (id INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER NOT NULL, line BLOB NOT NULL);

-- The bytes that belong in a log from `size` on. They are committed before they are appended.
CREATE TABLE logs (run INTEGER NOT NULL, name TEXT NOT NULL, size INTEGER NOT NULL, tail BLOB NOT NULL, PRIMARY KEY (run, name));

-- An output has had every event up to `seq`, except those in `owed`.
CREATE TABLE deliveries (run INTEGER NOT NULL, output TEXT NOT NULL, seq INTEGER NOT NULL, owed BLOB NOT NULL, PRIMARY KEY (run, output));

-- The periods of live runs that have ended. That of an imported run's last logs has no name.
CREATE TABLE periods (
    run INTEGER NOT NULL, name TEXT NOT NULL, ended_utc REAL NOT NULL, seq INTEGER NOT NULL,
    compressed INTEGER NOT NULL DEFAULT 0, bytes INTEGER NOT NULL DEFAULT 0, measured_utc REAL NOT NULL DEFAULT 0,
    PRIMARY KEY (run, name)
);

-- The earlier visits of a long history, which have a report and exports of their own.
CREATE TABLE parts (
    folder TEXT NOT NULL, number INTEGER NOT NULL, first_visit INTEGER NOT NULL, last_visit INTEGER NOT NULL,
    from_utc REAL NOT NULL, to_utc REAL NOT NULL, published INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (folder, number)
);
CREATE INDEX parts_by_visit ON parts (last_visit);
