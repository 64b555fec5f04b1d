-- Three hashes in a row, each telling more failures apart than the one before. So every prefix of
-- 7, 11 or 15 characters names a group.
CREATE FUNCTION outbox._failure_hash(destination_id int, topic text, reason text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    answer text COLLATE "C" := regexp_replace(reason, '^waited [^;]*; the last answer: ', '');
    status text := substring(answer FROM $re$^HTTP \d{3}$re$);
    words text COLLATE "C" := regexp_replace(
        answer, '^(?:HTTP|Kafka|NATS|RabbitMQ|SQS)[^:]*: ', '');
    code text := substring(
        words FROM $re$(?i)\y(?:error_?)?(?:code|errno)"?\s*[:=]\s*"?([\w.-]{1,40})$re$);
    opening text;
BEGIN
    -- What is quoted is mostly an echo of the entry, but JSON quotes everything.
    IF strpos(words, '{') = 0 THEN
        words := regexp_replace(words, '"[^"]*"', '#', 'g');
    END IF;
    words := regexp_replace(words, $re$\Y'[^']*'|\\"[^"]*"|`[^`]*`$re$, '#', 'g');
    -- Numbers, addresses and ids.
    words := regexp_replace(
        words, $re$[\w.+-]*[\d@][\w.@-]*|\m[a-z]+_[a-z]*[A-Z]\w*$re$, '#', 'g');
    opening := substring(
        regexp_replace(words, $re$"\w+"\s*:|\W$re$, ' ', 'g') FROM $re$\w+ *\w*$re$);
    RETURN left(encode(sha256(convert_to(concat(destination_id, ' ', topic, ' ', status), 'UTF8')),
                       'hex'), 7)
        || left(encode(sha256(convert_to(concat(code, ' ', opening), 'UTF8')), 'hex'), 4)
        || left(encode(sha256(convert_to(words, 'UTF8')), 'hex'), 4);
END $$;

-- Keeps beside a failure what groups and filters need. Working it out at each look takes seconds.
CREATE FUNCTION outbox._note_failure() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    SELECT outbox._failure_hash(NEW.destination_id, topic, NEW.last_failure),
           topic, type, created_at
    INTO NEW.failure_hash, NEW.failed_topic, NEW.failed_type, NEW.enqueued_at
    FROM outbox._message WHERE id = NEW.id AND NEW.last_failure IS NOT NULL;
    RETURN NEW;
END $$;

-- The lengths are those of the three parts of _failure_hash, after the letter for the cause.
CREATE FUNCTION outbox.groups_of(failure_group text) RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY[left(failure_group, 8), left(failure_group, 12), failure_group];
COMMENT ON FUNCTION outbox.groups_of IS
    'The groups that an entry of outbox.failing can be shown in, widest first.';
