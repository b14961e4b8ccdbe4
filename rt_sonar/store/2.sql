-- Version 2 of the log. It adds strays, what the opened message says of a source, and some fields.

-- A stray is an echo whose train is NULL. Dropping a NOT NULL changes no stored row, so SQLite's manual allows
-- editing the schema for it ("Making Other Kinds Of Table Schema Changes"). Copying the table could take hours.
PRAGMA writable_schema = ON;
UPDATE sqlite_master SET sql = replace(sql, 'train INTEGER NOT NULL', 'train INTEGER') WHERE name = 'echoes';
PRAGMA writable_schema = RESET;
CREATE INDEX strays ON echoes (source_id, position) WHERE train IS NULL;
ALTER TABLE statuses ADD COLUMN strays INTEGER NOT NULL DEFAULT 0;
ALTER TABLE trains ADD COLUMN interval_s REAL;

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
