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
