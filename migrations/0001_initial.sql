-- Callers' text is kept as JSON in `text` columns: that escapes NUL, which Postgres cannot hold,
-- and which `jsonb` refuses even escaped. In columns that exist to be searched, NUL is U+FFFD.

-- An esci older than this refuses to start. A migration raises it only if older ones cannot work
-- with what it leaves, so that a rolling upgrade can run two releases on one database.
CREATE TABLE compatibility (oldest_version text NOT NULL);
INSERT INTO compatibility VALUES ('0.1.0');

CREATE TABLE datasets (
    name text PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE pairs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    dataset text NOT NULL REFERENCES datasets ON DELETE CASCADE,
    digest bytea NOT NULL,
    prompt_digest bytea NOT NULL,
    answered boolean NOT NULL,
    body text NOT NULL,
    UNIQUE (dataset, digest)
);
CREATE INDEX ON pairs (dataset, id);
CREATE INDEX ON pairs (prompt_digest);

-- Whose a pair is. It outlives the audit record, so that erasure still finds the pair.
CREATE TABLE pair_sources (
    pair_id bigint NOT NULL REFERENCES pairs ON DELETE CASCADE,
    explanation_id uuid,
    metadata jsonb NOT NULL
);
CREATE INDEX ON pair_sources (pair_id);
CREATE INDEX ON pair_sources (explanation_id);
CREATE INDEX ON pair_sources USING gin (metadata jsonb_path_ops);

-- A record is three rows. Lists and aggregates scan this one, so it is kept narrow.
CREATE TABLE explanations (
    id uuid PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now(),
    answered_at timestamptz NOT NULL,
    model_name text NOT NULL,
    model_version text NOT NULL,
    llm text,
    -- What an `explain` job made it from. It is erased with that pair, but outlives the dataset.
    dataset text,
    pair_id bigint REFERENCES pairs ON DELETE SET NULL,
    metadata jsonb NOT NULL,
    confidence real,
    mean_confidence real,
    support real,
    -- Hashes and scores, never text: see src/store/facts.rs.
    sentences bytea NOT NULL,
    prompt_digest bytea NOT NULL,
    idempotency_key bytea,
    excerpt text NOT NULL
) WITH (toast_tuple_target = 8160);
CREATE INDEX ON explanations (created_at);
CREATE INDEX ON explanations (answered_at);
CREATE INDEX ON explanations USING gin (metadata jsonb_path_ops);
CREATE UNIQUE INDEX ON explanations (idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE UNIQUE INDEX ON explanations (pair_id, model_name, model_version) WHERE pair_id IS NOT NULL;

-- Searched by scanning, so left uncompressed. A trigram index would slow every /explain.
CREATE TABLE explanation_texts (
    id uuid PRIMARY KEY REFERENCES explanations ON DELETE CASCADE,
    search_text text NOT NULL
) WITH (toast_tuple_target = 8160);
ALTER TABLE explanation_texts ALTER search_text SET STORAGE EXTERNAL;

CREATE TABLE explanation_bodies (
    id uuid PRIMARY KEY REFERENCES explanations ON DELETE CASCADE,
    request text NOT NULL,
    reply text NOT NULL
);

-- The LLM's reply to a pair's prompt without the `removed` sentences.
CREATE TABLE groundings (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    pair_id bigint NOT NULL REFERENCES pairs ON DELETE CASCADE,
    llm text NOT NULL,
    splitter_version integer NOT NULL,
    removed integer[] NOT NULL,
    reply text NOT NULL
);
CREATE INDEX ON groundings (pair_id);

-- Upstream replies by the hash of their request. Each goes when the pair it was asked for goes.
CREATE TABLE cached_replies (
    request_digest bytea PRIMARY KEY,
    pair_id bigint NOT NULL REFERENCES pairs ON DELETE CASCADE,
    reply text NOT NULL
);
CREATE INDEX ON cached_replies (pair_id);

CREATE TABLE jobs (
    id uuid PRIMARY KEY,
    spec jsonb NOT NULL,
    needs_upstream boolean NOT NULL,
    idempotency_key bytea UNIQUE,
    schedule text,
    after_job uuid REFERENCES jobs,
    state text NOT NULL DEFAULT 'queued'
        CHECK (state IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')),
    cancel_requested boolean NOT NULL DEFAULT false,
    attempts integer NOT NULL DEFAULT 0,
    run_after timestamptz NOT NULL DEFAULT now(),
    token uuid CHECK ((token IS NOT NULL) = (state = 'running')),
    lease_until timestamptz,
    base_model text,
    calls bigint NOT NULL DEFAULT 0,
    answered_calls bigint NOT NULL DEFAULT 0,
    tokens bigint NOT NULL DEFAULT 0,
    progress jsonb,
    result jsonb,
    error text,
    created_at timestamptz NOT NULL DEFAULT now(),
    finished_at timestamptz
);
CREATE INDEX ON jobs (state, id) WHERE finished_at IS NULL;

CREATE TABLE job_events (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    job_id uuid NOT NULL REFERENCES jobs ON DELETE CASCADE,
    at timestamptz NOT NULL DEFAULT now(),
    state text NOT NULL,
    error text
);
CREATE INDEX ON job_events (job_id);

-- In parts, because one value holds at most 1 GB.
CREATE TABLE checkpoints (
    job_id uuid NOT NULL REFERENCES jobs ON DELETE CASCADE,
    part integer NOT NULL,
    bytes bytea NOT NULL,
    PRIMARY KEY (job_id, part)
);

-- Every change of state goes into the history, whichever statement made it.
CREATE FUNCTION record_job_state() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO job_events (job_id, state, error)
    VALUES (NEW.id, NEW.state, CASE WHEN NEW.state <> 'running' THEN NEW.error END);
    IF NEW.finished_at IS NOT NULL THEN
        DELETE FROM checkpoints WHERE job_id = NEW.id;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER created AFTER INSERT ON jobs FOR EACH ROW EXECUTE FUNCTION record_job_state();
CREATE TRIGGER changed AFTER UPDATE OF state ON jobs FOR EACH ROW
    WHEN (OLD.state <> NEW.state) EXECUTE FUNCTION record_job_state();

CREATE TABLE workers (
    id uuid PRIMARY KEY,
    has_upstream boolean NOT NULL,
    alive_until timestamptz NOT NULL
);

CREATE TABLE daily_spending (
    day date PRIMARY KEY,
    calls bigint NOT NULL DEFAULT 0,
    tokens bigint NOT NULL DEFAULT 0,
    -- The limits under which the day's last call was made.
    max_calls bigint NOT NULL,
    max_tokens bigint NOT NULL
);

CREATE TABLE schedules (
    name text PRIMARY KEY,
    dataset text NOT NULL REFERENCES datasets ON DELETE CASCADE,
    spec jsonb NOT NULL,
    every_seconds bigint NOT NULL,
    next_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE models (
    name text NOT NULL,
    version text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    job_id uuid REFERENCES jobs,
    manifest jsonb NOT NULL,
    PRIMARY KEY (name, version)
);

CREATE TABLE model_files (
    name text NOT NULL,
    version text NOT NULL,
    file text NOT NULL,
    bytes bytea NOT NULL,
    PRIMARY KEY (name, version, file),
    FOREIGN KEY (name, version) REFERENCES models
);

-- The last row not rolled back names the active model. No version: the binary's own.
CREATE TABLE activations (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz NOT NULL DEFAULT now(),
    name text NOT NULL,
    version text,
    rolled_back_at timestamptz,
    FOREIGN KEY (name, version) REFERENCES models
);
