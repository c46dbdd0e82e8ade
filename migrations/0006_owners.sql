-- Rows of an earlier format may hold secrets, or stand for several owners. An older release may go
-- on writing them. src/store/scrub converts them at each start, and every minute after it.
ALTER TABLE explanations ADD COLUMN format smallint NOT NULL DEFAULT 1;
ALTER TABLE pending_spans ADD COLUMN format smallint NOT NULL DEFAULT 1;
CREATE INDEX ON explanations (id) WHERE format = 1;
CREATE INDEX ON pending_spans (id) WHERE format = 1;
-- 3: its `digest` covers its metadata and its time, so each owner has a pair of their own.
CREATE INDEX ON pairs (id) WHERE format < 3;
CREATE INDEX ON pairs (digest);

-- The `digest` of the pair that a job made it from. It is the same in every dataset.
ALTER TABLE explanations ADD COLUMN pair_digest bytea;
CREATE INDEX ON explanations (pair_digest) WHERE pair_digest IS NOT NULL;

-- 1: it took some different tool calls for the same, so what it says of a call is no label.
ALTER TABLE verifications ADD COLUMN format smallint NOT NULL DEFAULT 1;

-- No model had a say in what was removed, so the gate may judge by it.
ALTER TABLE groundings ADD COLUMN is_blind boolean NOT NULL DEFAULT false;

-- A digest of the API key that sent the span. Null on a server with no keys.
ALTER TABLE explanations ADD COLUMN sender bytea;
ALTER TABLE pending_spans
    ADD COLUMN sender bytea,
    -- A hash of its `service.name`.
    ADD COLUMN service bigint NOT NULL DEFAULT 0,
    -- Spans are explained in this order. Each service counts by itself, so they take turns.
    ADD COLUMN place bigint NOT NULL DEFAULT 0;
CREATE INDEX ON pending_spans (place, id);
CREATE INDEX ON pending_spans (trace_id);

-- How recent spans nest, so that a call gets the labels of a parent that comes in another export.
CREATE TABLE span_links (
    key bytea PRIMARY KEY,
    parent bytea,
    trace_id text NOT NULL,
    -- The keys of its answers, if it is a call to an LLM.
    calls bytea[] NOT NULL,
    -- Its own labels, over those of its ancestors that have come.
    metadata jsonb NOT NULL,
    expires_at timestamptz NOT NULL
);
ALTER TABLE span_links ALTER metadata SET STATISTICS 0;
CREATE INDEX ON span_links (parent);
CREATE INDEX ON span_links (trace_id);
CREATE INDEX ON span_links (expires_at);

-- The keys of erased spans and the idempotency keys of erased records. A retry stores nothing.
CREATE TABLE erased_keys (key bytea PRIMARY KEY);
