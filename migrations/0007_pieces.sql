-- Records share their text. Each has a row in `conversations` and one in `turns`, and a conversation
-- is a list of pieces. src/store/scrub moves earlier records here, and marks them as of format 3.
UPDATE compatibility SET oldest_version = '0.3.0';
CREATE INDEX ON explanations (id) WHERE format < 3;
DROP INDEX explanations_id_idx;

-- A stretch of a request's JSON, or the sentences of one message.
CREATE TABLE pieces (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest bytea NOT NULL UNIQUE,
    -- Only for sentences: as `explanations.sentences` packs them, with no scores; and to search.
    sent bytea,
    search_text text,
    json text NOT NULL
) WITH (toast_tuple_target = 8160);
ALTER TABLE pieces
    ALTER search_text SET STORAGE EXTERNAL,
    ALTER digest SET STATISTICS 0,
    ALTER sent SET STATISTICS 0,
    ALTER search_text SET STATISTICS 0,
    ALTER json SET STATISTICS 0;

ALTER TABLE conversations
    ALTER request DROP NOT NULL,
    ALTER sentences DROP NOT NULL,
    ALTER search_text DROP NOT NULL,
    ALTER sent DROP NOT NULL,
    ADD COLUMN request_pieces bigint[],
    ADD COLUMN sentence_pieces bigint[],
    -- For each of those, its message's place in the request, or -1.
    ADD COLUMN messages integer[];
CREATE INDEX conversations_by_piece ON conversations USING gin ((request_pieces || sentence_pieces))
    WITH (gin_pending_list_limit = 64);

-- How many of the conversation's `sentence_pieces` are its prompt, and how many with its response.
ALTER TABLE turns
    ALTER search_end DROP NOT NULL,
    ADD COLUMN prompt_pieces integer,
    ADD COLUMN pieces integer;

ALTER TABLE explanations
    -- With a long prompt, `sentences` has only those that mattered. The rest are in so many pieces.
    ADD COLUMN sent_pieces integer,
    -- Hashes of its claims that are not supported.
    ADD COLUMN claims bigint[],
    -- A record's row comes first, so that no text is written for one that is refused.
    ALTER CONSTRAINT explanations_conversation_id_fkey DEFERRABLE INITIALLY DEFERRED;

-- Pieces that may have lost their last holder. src/store/audit/pieces.rs deletes those that have.
CREATE TABLE loose_pieces (pieces bigint[] NOT NULL);
CREATE FUNCTION loosen_pieces() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO loose_pieces VALUES (OLD.request_pieces || OLD.sentence_pieces);
    RETURN NULL;
END $$;
CREATE TRIGGER deleted AFTER DELETE ON conversations FOR EACH ROW
    WHEN (OLD.request_pieces IS NOT NULL) EXECUTE FUNCTION loosen_pieces();
