ALTER TABLE runs ADD COLUMN caller TEXT; -- null outside a service
ALTER TABLE runs ADD COLUMN rehearsals INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_by_use ON runs (last_used);

ALTER TABLE accounts ADD COLUMN bits INTEGER; -- the budget; null for the sensitivity's own

-- With the caller beside each charge, a cap is worked out from one index, without reading any row.
ALTER TABLE calls ADD COLUMN caller TEXT; -- that of its run
DROP INDEX charges;
CREATE INDEX charges ON calls (repo, price, reserved, caller) WHERE price IS NOT NULL;

-- The digest at which each run holds an image.
CREATE TABLE images (
    run       TEXT NOT NULL REFERENCES runs,
    reference TEXT NOT NULL,
    pinned    TEXT NOT NULL,
    PRIMARY KEY (run, reference)
) STRICT;

-- Names that share an identity, directly or through other names, are one repository or one caller.
CREATE TABLE identities (
    name     TEXT NOT NULL,
    identity TEXT NOT NULL,
    PRIMARY KEY (name, identity)
) STRICT, WITHOUT ROWID;
CREATE INDEX names_of_identity ON identities (identity);

-- Version 1 took `owner/name.git` for a repository of its own.
INSERT INTO identities
    WITH old (name, plain) AS (
        SELECT DISTINCT repo, substr(repo, 1, length(repo) - 4) FROM accounts WHERE repo LIKE '%.git'
    )
    SELECT name, plain FROM old UNION SELECT plain, plain FROM old;

-- A service's replies. From admission until release, `reply` is what an interrupted call ends with.
CREATE TABLE replies (
    call    INTEGER PRIMARY KEY REFERENCES calls,
    run     TEXT NOT NULL REFERENCES runs,
    request TEXT NOT NULL, -- the SHA-256 of the canonical request
    reply   TEXT NOT NULL,
    UNIQUE (run, request)
) STRICT;

-- Requests that wait for the owner, or are approved and have yet to run.
CREATE TABLE approvals (
    id       TEXT PRIMARY KEY,
    caller   TEXT NOT NULL,
    digest   TEXT NOT NULL, -- of the canonical request, with the question's text
    shown    TEXT NOT NULL, -- JSON: what the owner decides on
    asked    INTEGER NOT NULL,
    approved INTEGER,
    UNIQUE (caller, digest)
) STRICT;
