-- Changes when rows are loaded, a table is emptied or a sequence is altered.
CREATE FUNCTION outbox._generation() RETURNS text LANGUAGE sql AS $$
SELECT concat_ws(' ', pg_sequence_last_value('outbox._epoch'),
                 pg_relation_filenode('outbox._ready'),
                 pg_relation_filenode('outbox._message_id_seq'))
$$;
