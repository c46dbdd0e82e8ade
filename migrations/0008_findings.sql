-- Something that a person should look at. Its text is in its occurrences, and goes with their records.
-- One that has been decided outlives them, as a hash, so that a repeat does not reopen it.
CREATE TABLE findings (
    id uuid PRIMARY KEY,
    key bytea NOT NULL UNIQUE,
    kind text NOT NULL,
    -- The highest of its occurrences', and how many records have one.
    score real NOT NULL,
    seen bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    last_seen_at timestamptz NOT NULL DEFAULT now(),
    state text NOT NULL DEFAULT 'open' CHECK (state IN ('open', 'confirmed', 'dismissed')),
    note text,
    decided_by text,
    decided_at timestamptz
);
CREATE INDEX ON findings (state, score, id);
ALTER TABLE findings ALTER note SET STATISTICS 0;

CREATE TABLE occurrences (
    explanation_id uuid NOT NULL REFERENCES explanations ON DELETE CASCADE,
    is_action boolean NOT NULL,
    -- Its place among the record's actions, or its attributions.
    position integer NOT NULL,
    finding_id uuid NOT NULL REFERENCES findings,
    score real NOT NULL,
    tool text,
    -- JSON: the call or the claim, and its source.
    quoted text NOT NULL,
    PRIMARY KEY (explanation_id, is_action, position)
);
CREATE INDEX ON occurrences (finding_id, score, explanation_id);
ALTER TABLE occurrences ALTER quoted SET STATISTICS 0, ALTER tool SET STATISTICS 0;

-- Findings to count again. Doing so at once would make /explain wait for a long erasure.
CREATE TABLE stale_findings (id uuid NOT NULL);
CREATE FUNCTION mark_finding_stale() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stale_findings VALUES (OLD.finding_id);
    RETURN NULL;
END $$;
CREATE TRIGGER deleted AFTER DELETE ON occurrences FOR EACH ROW EXECUTE FUNCTION mark_finding_stale();

-- Where some server has lately been set to tell of findings. The addresses are never stored.
CREATE TABLE channels (name text PRIMARY KEY, expires_at timestamptz NOT NULL);

-- It has no foreign keys, so that nothing waits for a delivery. What has gone meanwhile is not told.
CREATE TABLE outbox (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    channel text NOT NULL,
    finding_id uuid NOT NULL,
    -- For a tracer: the record, and the ids of its call's trace and span, end to end.
    explanation_id uuid,
    span bytea,
    created_at timestamptz NOT NULL DEFAULT now(),
    attempts integer NOT NULL DEFAULT 0,
    run_after timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON outbox (channel, run_after);
ALTER TABLE pending_spans ADD COLUMN span bytea;

-- LiteLLM sends a prompt and its answer apart, perhaps to different replicas.
CREATE TABLE waiting_prompts (
    key bytea PRIMARY KEY,
    metadata jsonb NOT NULL,
    request text NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX ON waiting_prompts (expires_at);
ALTER TABLE waiting_prompts ALTER metadata SET STATISTICS 0, ALTER request SET STATISTICS 0;
