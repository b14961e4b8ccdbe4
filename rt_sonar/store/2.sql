-- Version 2 of the log. It adds strays, what the opened message says of a source, recordings, reviews and some fields.

-- A stray is an echo whose train is NULL. Dropping a NOT NULL changes no stored row, so SQLite's manual allows
-- editing the schema for it ("Making Other Kinds Of Table Schema Changes"). Copying the table could take hours.
PRAGMA writable_schema = ON;
UPDATE sqlite_master SET sql = replace(sql, 'train INTEGER NOT NULL', 'train INTEGER') WHERE name = 'echoes';
PRAGMA writable_schema = RESET;
CREATE INDEX strays ON echoes (source_id, position) WHERE train IS NULL;
ALTER TABLE echoes ADD COLUMN bearing_deg REAL;
ALTER TABLE echoes ADD COLUMN elevation_deg REAL;
ALTER TABLE statuses ADD COLUMN strays INTEGER NOT NULL DEFAULT 0;
ALTER TABLE trains ADD COLUMN interval_s REAL;
ALTER TABLE echoes ADD COLUMN uid INTEGER;
ALTER TABLE echoes ADD COLUMN file TEXT;
ALTER TABLE echoes ADD COLUMN file_sample INTEGER;
ALTER TABLE trains ADD COLUMN paused_s REAL NOT NULL DEFAULT 0;
ALTER TABLE trains ADD COLUMN snr_db REAL;
ALTER TABLE trains ADD COLUMN peak_hz REAL;
ALTER TABLE trains ADD COLUMN centroid_hz REAL;
ALTER TABLE trains ADD COLUMN bandwidth_3db_hz REAL;
ALTER TABLE trains ADD COLUMN bandwidth_10db_hz REAL;
ALTER TABLE trains ADD COLUMN peak_dbfs REAL;
ALTER TABLE trains ADD COLUMN peak_to_peak_dbfs REAL;
ALTER TABLE trains ADD COLUMN peak_db_re_1upa REAL;
ALTER TABLE trains ADD COLUMN peak_to_peak_db_re_1upa REAL;
ALTER TABLE trains ADD COLUMN buzz INTEGER;
ALTER TABLE trains ADD COLUMN bearing_deg REAL;
ALTER TABLE trains ADD COLUMN elevation_deg REAL;
ALTER TABLE trains ADD COLUMN turn_deg_per_s REAL;
ALTER TABLE echoes ADD COLUMN peak_to_peak_dbfs REAL;
ALTER TABLE echoes ADD COLUMN peak_to_peak_db_re_1upa REAL;

-- A user's model file is kept, so that a report can describe it wherever the log is taken.
CREATE TABLE models (digest TEXT PRIMARY KEY, content BLOB NOT NULL);
ALTER TABLE runs ADD COLUMN model_digest TEXT REFERENCES models; -- SHA-256

-- Noise and strays limit what can be heard. The budget drops strays, but not their counts.

CREATE TABLE backgrounds (
    source_id INTEGER NOT NULL REFERENCES sources,
    position INTEGER NOT NULL,
    time_s REAL NOT NULL,
    utc TEXT,
    duration_s REAL NOT NULL,
    noise_dbfs TEXT NOT NULL, -- JSON, by channel
    PRIMARY KEY (source_id, position)
) WITHOUT ROWID;

CREATE TABLE stray_counts (
    source_id INTEGER NOT NULL REFERENCES sources,
    minute TEXT NOT NULL, -- of UTC, such as 2024-06-01T14:05
    channel INTEGER NOT NULL,
    strays INTEGER NOT NULL,
    PRIMARY KEY (source_id, minute, channel)
) WITHOUT ROWID;

ALTER TABLE sources ADD COLUMN kind TEXT; -- NULL if the source could not be opened
ALTER TABLE sources ADD COLUMN rate_hz INTEGER;
ALTER TABLE sources ADD COLUMN channels INTEGER;
ALTER TABLE sources ADD COLUMN live INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sources ADD COLUMN low_hz REAL;
ALTER TABLE sources ADD COLUMN high_hz REAL;
ALTER TABLE sources ADD COLUMN train_gap_s REAL;
ALTER TABLE sources ADD COLUMN train_limit_s REAL;
ALTER TABLE sources ADD COLUMN model TEXT;
ALTER TABLE sources ADD COLUMN labels TEXT NOT NULL DEFAULT '[]'; -- JSON
ALTER TABLE sources ADD COLUMN criterion REAL;
ALTER TABLE decisions ADD COLUMN best_guess TEXT;

-- Version 1 did not store these, so they are worked out from what it did.

UPDATE decisions SET best_guess = label;

UPDATE sources SET (live, criterion, train_gap_s, train_limit_s, rate_hz) = (
    SELECT
        json_extract(settings, '$.stdin') OR json_extract(settings, '$.device') IS NOT NULL,
        json_extract(settings, '$.criterion'),
        json_extract(settings, '$.train_gap'),
        json_extract(settings, '$.train_limit'),
        json_extract(settings, '$.rate')
    FROM runs WHERE runs.id = run
);

UPDATE sources SET
    kind = CASE
        WHEN messages = 0 AND NOT coalesce(frames, 0) THEN NULL
        WHEN NOT live AND name LIKE '%.npz' THEN 'clips'
        WHEN EXISTS (SELECT 1 FROM trains WHERE source_id = sources.id AND channel IS NULL) THEN 'envelopes'
        ELSE 'sound'
    END,
    rate_hz = CASE WHEN live THEN rate_hz ELSE coalesce(
        round(frames / duration_s),
        (SELECT round(sample / time_s) FROM decisions WHERE source_id = sources.id AND time_s > 0)
    ) END,
    (low_hz, high_hz) = (SELECT low_hz, high_hz FROM trains WHERE source_id = sources.id),
    model = (SELECT model FROM decisions WHERE source_id = sources.id),
    labels = (
        SELECT json_group_array(key) FROM json_each((SELECT ratios FROM confidences WHERE source_id = sources.id))
    );

UPDATE sources SET criterion = NULL WHERE model IS NULL;
UPDATE sources SET train_gap_s = NULL, train_limit_s = NULL WHERE kind IS NOT 'sound';

-- A source is one analysis of a recording, and one analysis of each recording is current: the one that counts.

ALTER TABLE sources ADD COLUMN recording INTEGER; -- the id of the recording's first source
ALTER TABLE sources ADD COLUMN digest TEXT; -- of some of the file's content; NULL if that is silent or unknown
ALTER TABLE sources ADD COLUMN is_current INTEGER NOT NULL DEFAULT 1;
CREATE INDEX sources_by_recording ON sources (recording);
CREATE INDEX sources_by_digest ON sources (digest, mtime_ns);

-- Trains and decisions repeat their source's flag, so that a search can skip earlier analyses by an index.
ALTER TABLE trains ADD COLUMN is_current INTEGER NOT NULL DEFAULT 1;
ALTER TABLE decisions ADD COLUMN is_current INTEGER NOT NULL DEFAULT 1;
CREATE INDEX current_trains_by_time ON trains (filed_utc, source_id, position, is_current) WHERE is_current;
CREATE INDEX current_decisions_by_verdict ON decisions (model, label, outcome, filed_utc) WHERE is_current;
CREATE INDEX current_decisions_by_certainty ON decisions (model, label, outcome, confidence, filed_utc)
WHERE is_current;

CREATE TRIGGER pass_on_is_current AFTER UPDATE OF is_current ON sources WHEN new.is_current != old.is_current
BEGIN
    UPDATE trains SET is_current = new.is_current WHERE source_id = new.id;
    UPDATE decisions SET is_current = new.is_current WHERE source_id = new.id;
END;

-- A train that is decided but has not ended has a stand-in row at its decision, whose echoes is NULL. So every
-- train can be found in one table, even if its run was killed. (The second edit is for corrections, below.)
PRAGMA writable_schema = ON;
UPDATE sqlite_master SET sql = replace(sql, 'echoes INTEGER NOT NULL', 'echoes INTEGER') WHERE name = 'trains';
UPDATE sqlite_master SET sql = replace(sql, 'label TEXT NOT NULL', 'label TEXT') WHERE name = 'corrections';
PRAGMA writable_schema = RESET;

CREATE VIEW missing_trains AS
SELECT source_id, position, channel, train, time_s, utc, first_position, filed_utc FROM decisions AS d
WHERE NOT EXISTS (
    SELECT 1 FROM trains INDEXED BY trains_by_train
    WHERE source_id = d.source_id AND channel IS d.channel AND train = d.train
);
INSERT INTO trains (source_id, position, channel, train, start_s, end_s, utc, first_position, filed_utc)
SELECT source_id, position, channel, train, time_s, time_s, utc, first_position, filed_utc FROM missing_trains;

CREATE TRIGGER decision_added AFTER INSERT ON decisions
BEGIN
    INSERT INTO trains (source_id, position, channel, train, start_s, end_s, utc, first_position, filed_utc)
    SELECT source_id, position, channel, train, time_s, time_s, utc, first_position, filed_utc
    FROM missing_trains WHERE source_id = new.source_id AND position = new.position;
    UPDATE decisions SET is_current = 0
    WHERE id = new.id AND NOT (SELECT is_current FROM sources WHERE id = new.source_id);
END;

CREATE TRIGGER train_added AFTER INSERT ON trains
BEGIN
    DELETE FROM trains WHERE (source_id, position) IN (
        SELECT source_id, position FROM trains INDEXED BY trains_by_train
        WHERE source_id = new.source_id AND channel IS new.channel AND train = new.train
        AND position != new.position AND echoes IS NULL
    );
    UPDATE trains SET is_current = 0 WHERE source_id = new.source_id AND position = new.position
    AND NOT (SELECT is_current FROM sources WHERE id = new.source_id);
END;

-- Version 1 knew a file by its path. It is one recording if it is unchanged, or if it has only grown.
UPDATE sources SET recording = id;
UPDATE sources SET recording = (
    SELECT min(id) FROM sources AS earlier WHERE path = sources.path AND id <= sources.id
    AND (size = sources.size AND mtime_ns = sources.mtime_ns OR size < sources.size AND utc IS sources.utc)
) WHERE path IS NOT NULL AND size IS NOT NULL AND mtime_ns IS NOT NULL;
UPDATE sources SET is_current = id = (
    SELECT id FROM sources AS analysis WHERE recording = sources.recording ORDER BY finished DESC, id DESC
);

-- A correction is a label that a reviewer gave to a train; a NULL label withdraws the earlier ones. It keeps the
-- times of the train's echoes, by which the same sound is found in another analysis. `reviews` holds what results:
-- each labelled train of each analysis, and the correction that it has its label from.

ALTER TABLE corrections ADD COLUMN times_s TEXT; -- JSON
CREATE TABLE reviews (
    source_id INTEGER NOT NULL REFERENCES sources,
    channel INTEGER,
    train INTEGER NOT NULL,
    label TEXT NOT NULL,
    correction INTEGER NOT NULL REFERENCES corrections
);
CREATE INDEX reviews_by_train ON reviews (source_id, channel, train);
CREATE INDEX reviews_by_label ON reviews (label);

-- The times of each train's echoes. Those of the first and the last are known even if the budget dropped them.
CREATE VIEW train_times AS
SELECT source_id, channel, train, start_s, end_s, (
    SELECT json_group_array(time_s) FROM (
        SELECT t.start_s AS time_s UNION SELECT t.end_s UNION
        SELECT time_s FROM echoes WHERE source_id = t.source_id AND position BETWEEN t.first_position AND t.position
        AND channel IS t.channel AND train = t.train
    ) WHERE time_s IS NOT NULL
) AS times_s
FROM trains AS t INDEXED BY trains_by_train;

CREATE TRIGGER correction_added AFTER INSERT ON corrections
BEGIN
    UPDATE corrections SET times_s = (
        SELECT times_s FROM train_times WHERE source_id = new.source_id AND channel IS new.channel AND train = new.train
    ) WHERE id = new.id;
    DELETE FROM reviews WHERE source_id = new.source_id AND channel IS new.channel AND train = new.train;
    INSERT INTO reviews SELECT new.source_id, new.channel, new.train, new.label, new.id WHERE new.label IS NOT NULL;
END;

-- Version 1's corrections are added again, so that the trigger sees them.
CREATE TEMP TABLE old_corrections AS SELECT * FROM corrections;
DELETE FROM corrections;
INSERT INTO corrections SELECT * FROM old_corrections ORDER BY id;
DROP TABLE old_corrections;

-- Its trains never overlapped, so their spans are enough to find the same sound in the recording's other analyses.
INSERT INTO reviews
SELECT same.source_id, same.channel, same.train, label, max(correction) FROM reviews
CROSS JOIN trains AS own ON own.source_id = reviews.source_id AND own.channel IS reviews.channel
    AND own.train = reviews.train
CROSS JOIN sources ON sources.id = own.source_id
CROSS JOIN sources AS other ON other.recording = sources.recording AND other.id != sources.id
CROSS JOIN trains AS same ON same.source_id = other.id AND same.channel IS own.channel AND CASE
    WHEN sources.kind IS NOT 'sound' THEN same.train = own.train
    ELSE 2 * (min(same.end_s, own.end_s) - max(same.start_s, own.start_s) + 0.001)
        > min(same.end_s - same.start_s, own.end_s - own.start_s)
END
GROUP BY same.source_id, same.channel, same.train;
DELETE FROM reviews WHERE correction < (
    SELECT max(correction) FROM reviews AS r
    WHERE source_id = reviews.source_id AND channel IS reviews.channel AND train = reviews.train
);

-- The monitor's logbook: alerts, clipping, changes of a station's state, and the operator's choices and notes.
CREATE TABLE logbook (
    id TEXT NOT NULL UNIQUE,
    utc TEXT NOT NULL,
    kind TEXT NOT NULL,
    station TEXT,
    subject TEXT,
    text TEXT,
    acknowledged_utc TEXT,
    count INTEGER NOT NULL,
    last_utc TEXT,
    source TEXT,
    channel INTEGER,
    train INTEGER,
    time_s REAL,
    input_utc TEXT
);

-- Each train with its decision, if it has one, and with its reviewer's label.
CREATE VIEW all_trains AS
SELECT
    t.*, s.run, s.name AS source,
    d.id AS decision_id, d.outcome, d.label, d.confidence, d.model, d.best_guess, d.echoes AS echoes_used,
    r.label AS reviewed_label, r.correction,
    coalesce(r.label, CASE d.outcome WHEN 'decided' THEN d.label WHEN 'unknown' THEN 'unknown' END) AS final_label
FROM trains AS t
JOIN sources AS s ON s.id = t.source_id
LEFT JOIN decisions AS d INDEXED BY decisions_by_train
    ON d.source_id = t.source_id AND d.channel IS t.channel AND d.train = t.train
LEFT JOIN reviews AS r ON r.source_id = t.source_id AND r.channel IS t.channel AND r.train = t.train;

CREATE VIEW current_trains AS SELECT * FROM all_trains WHERE is_current;
