-- Version 1 of the log, described in docs/log.md. Once released, a step is never edited: add the next one.

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    started_utc TEXT NOT NULL,
    ended_utc TEXT,
    settings TEXT NOT NULL, -- JSON
    totals TEXT -- the end message, as JSON
);

CREATE TABLE sources (
    id INTEGER PRIMARY KEY,
    run TEXT NOT NULL REFERENCES runs,
    number INTEGER NOT NULL, -- its place in the run
    name TEXT NOT NULL,
    messages INTEGER NOT NULL DEFAULT 0, -- every position is below this
    frames INTEGER,
    duration_s REAL,
    utc TEXT,
    error TEXT,
    -- What identifies a file and its analysis, for resuming.
    path TEXT,
    size INTEGER,
    mtime_ns INTEGER,
    fingerprint TEXT,
    finished INTEGER NOT NULL DEFAULT 0,
    thinned INTEGER NOT NULL DEFAULT 0 -- the budget has dropped some of its echoes and ratios
);
CREATE INDEX sources_by_run ON sources (run, number);
CREATE INDEX sources_by_path ON sources (path);

-- Across the tables below, position is the order in which a source's messages came. first_position is that
-- of a train's first message. filed_utc is what searches by time go by.

CREATE TABLE echoes (
    source_id INTEGER NOT NULL REFERENCES sources,
    position INTEGER NOT NULL,
    channel INTEGER,
    train INTEGER NOT NULL,
    sample INTEGER,
    time_s REAL,
    utc TEXT,
    snr_db REAL,
    range_m REAL,
    clipped INTEGER,
    interval_s REAL,
    peak_hz REAL,
    centroid_hz REAL,
    bandwidth_3db_hz REAL,
    bandwidth_10db_hz REAL,
    duration_s REAL,
    peak_dbfs REAL,
    peak_db_re_1upa REAL,
    PRIMARY KEY (source_id, position)
) WITHOUT ROWID;

CREATE TABLE windows (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    source_id INTEGER NOT NULL REFERENCES sources,
    position INTEGER NOT NULL, -- its echo's
    channel INTEGER,
    train INTEGER NOT NULL,
    rate_hz INTEGER,
    samples BLOB NOT NULL, -- little-endian float32
    response BLOB, -- likewise
    response_hz BLOB, -- likewise
    UNIQUE (source_id, position)
);

CREATE TABLE confidences (
    source_id INTEGER NOT NULL REFERENCES sources,
    position INTEGER NOT NULL,
    channel INTEGER,
    train INTEGER NOT NULL,
    sample INTEGER,
    time_s REAL,
    utc TEXT,
    echoes INTEGER NOT NULL,
    ratios TEXT NOT NULL, -- JSON
    PRIMARY KEY (source_id, position)
) WITHOUT ROWID;

CREATE VIEW ratios AS
SELECT source_id, position, channel, train, sample, time_s, utc, echoes, key AS label, value AS ratio
FROM confidences, json_each(confidences.ratios);

CREATE TABLE decisions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    source_id INTEGER NOT NULL REFERENCES sources,
    position INTEGER NOT NULL,
    channel INTEGER,
    train INTEGER NOT NULL,
    sample INTEGER,
    time_s REAL,
    utc TEXT,
    echoes INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    label TEXT,
    confidence REAL,
    model TEXT NOT NULL,
    first_position INTEGER NOT NULL,
    filed_utc TEXT NOT NULL,
    UNIQUE (source_id, position)
);
CREATE INDEX decisions_by_train ON decisions (source_id, channel, train);
CREATE INDEX decisions_by_time ON decisions (filed_utc);
CREATE INDEX decisions_by_verdict ON decisions (label, outcome, filed_utc);

CREATE TABLE trains (
    source_id INTEGER NOT NULL REFERENCES sources,
    position INTEGER NOT NULL,
    channel INTEGER,
    train INTEGER NOT NULL,
    start_s REAL,
    end_s REAL,
    utc TEXT,
    echoes INTEGER NOT NULL,
    low_hz REAL,
    high_hz REAL,
    first_position INTEGER NOT NULL,
    filed_utc TEXT NOT NULL,
    PRIMARY KEY (source_id, position)
) WITHOUT ROWID;
CREATE INDEX trains_by_train ON trains (source_id, channel, train);
CREATE INDEX trains_by_time ON trains (filed_utc);

CREATE TABLE gaps (
    source_id INTEGER NOT NULL REFERENCES sources,
    position INTEGER NOT NULL,
    sample INTEGER,
    utc TEXT,
    lost_samples INTEGER,
    reason TEXT NOT NULL,
    filed_utc TEXT NOT NULL,
    PRIMARY KEY (source_id, position)
) WITHOUT ROWID;

CREATE TABLE statuses (
    source_id INTEGER NOT NULL REFERENCES sources,
    position INTEGER NOT NULL,
    time_s REAL,
    utc TEXT,
    channels TEXT NOT NULL, -- JSON
    echoes INTEGER NOT NULL,
    gaps INTEGER NOT NULL,
    lost_samples INTEGER NOT NULL,
    lag_s REAL,
    PRIMARY KEY (source_id, position)
) WITHOUT ROWID;

-- A correction names the train and not the decision's row, so it still holds when a resumed run redoes a file.
CREATE TABLE corrections (
    id INTEGER PRIMARY KEY,
    source_id INTEGER NOT NULL REFERENCES sources,
    channel INTEGER,
    train INTEGER NOT NULL,
    label TEXT NOT NULL,
    utc TEXT NOT NULL
);
CREATE INDEX corrections_by_train ON corrections (source_id, channel, train);
