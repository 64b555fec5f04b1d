-- Hashes a failure, so that similar failures can be grouped. The result joins three hashes, from
-- coarse to fine:
--
-- 1. The destination, the topic and the HTTP status (7 characters).
-- 2. The error code and the first two words of the answer (4 characters).
-- 3. The whole answer, with numbers and ids masked (4 characters).
--
-- So the prefixes of 7, 11 and 15 characters name ever narrower groups.
CREATE FUNCTION outbox._failure_hash(destination_id int, topic text, reason text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    answer text COLLATE "C" := regexp_replace(reason, '^waited [^;]*; the last answer: ', '');
    status text := substring(answer FROM $re$^HTTP \d{3}$re$);
    words text COLLATE "C" := regexp_replace(
        answer, '^(HTTP|Kafka|NATS|RabbitMQ|SQS)[^:]*: ', '');
    code text := (regexp_match(
        words, $re$(?i)\y(error_?)?(code|errno)"?\s*[:=]\s*"?([\w.-]{1,40})$re$))[3];
    opening text;
BEGIN
    -- Mask numbers, addresses and ids.
    words := regexp_replace(
        words, $re$[\w.+-]*[\d@][\w.@-]*|\m[a-z]+_[a-z]*[A-Z]\w*$re$, '#', 'g');
    -- One word in single quotes is nearly always a value from the entry.
    words := regexp_replace(words, $re$\Y'[^' ]*'$re$, '#', 'g');
    -- Other quoted text may echo the entry, or be the reason itself. So it counts only for the
    -- finest hash. JSON puts every string in double quotes, and those do not count as quotations.
    opening := CASE WHEN strpos(words, '{') = 0 THEN regexp_replace(words, '"[^"]*"', '#', 'g')
                    ELSE words END;
    opening := regexp_replace(opening, $re$\Y'[^']*'|\\"[^"]*"|`[^`]*`$re$, '#', 'g');
    opening := substring(
        regexp_replace(opening, $re$"\w+"\s*:|\W$re$, ' ', 'g') FROM $re$\w+ *\w*$re$);
    RETURN left(encode(sha256(convert_to(concat(destination_id, ' ', topic, ' ', status), 'UTF8')),
                       'hex'), 7)
        || left(encode(sha256(convert_to(concat(code, ' ', opening), 'UTF8')), 'hex'), 4)
        || left(encode(sha256(convert_to(words, 'UTF8')), 'hex'), 4);
END $$;

-- The trigger that stores in _state, beside a failure, the values by which failures are grouped and
-- filtered. Computing them in every query would take seconds.
CREATE FUNCTION outbox._note_failure() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    SELECT outbox._failure_hash(NEW.destination_id, topic, NEW.last_failure),
           topic, type, created_at
    INTO NEW.failure_hash, NEW.failed_topic, NEW.failed_type, NEW.enqueued_at
    FROM outbox._message WHERE id = NEW.id AND NEW.last_failure IS NOT NULL;
    RETURN NEW;
END $$;

-- A failure_group is one letter for the cause, followed by the result of _failure_hash. The
-- prefixes end where the three parts of that hash end.
CREATE FUNCTION outbox.groups_of(failure_group text) RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY[left(failure_group, 8), left(failure_group, 12), failure_group];
COMMENT ON FUNCTION outbox.groups_of IS
    'The groups that an entry of outbox.failing can be shown in, widest first.';
