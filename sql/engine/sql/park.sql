-- Puts entries into their lanes. Their _state must be written first.
CREATE FUNCTION outbox._park(destination_id int, lanes bigint[], ids bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    -- As many ids as fit in a row that is not TOASTed.
    chunk_size CONSTANT int := 200;
BEGIN
    PERFORM outbox._set_heads(destination_id, array_agg(lane), array_agg(id), only_if_older => true)
    FROM (SELECT lane, min(id) AS id FROM unnest(lanes, ids) AS entry (lane, id) GROUP BY 1) head;
    INSERT INTO outbox._parked (lane, first_id, destination_id, ids)
    SELECT lane, min(id), destination_id, array_agg(id ORDER BY id)
    FROM (SELECT lane, id, row_number() OVER (PARTITION BY lane ORDER BY id) - 1 AS place
          FROM unnest(lanes, ids) AS entry (lane, id)) entry
    GROUP BY lane, place / chunk_size;
END $$;
