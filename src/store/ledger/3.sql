-- With the caller beside each charge, a cap is worked out from one index, without reading any row.
ALTER TABLE calls ADD COLUMN caller TEXT; -- that of its run
UPDATE calls SET caller = runs.caller FROM runs WHERE runs.id = run AND runs.caller IS NOT NULL;

DROP INDEX charges;
CREATE INDEX charges ON calls (repo, price, reserved, caller) WHERE price IS NOT NULL;
