CREATE FUNCTION outbox._longest_lease() RETURNS interval LANGUAGE sql IMMUTABLE AS $$
SELECT interval '1 hour'
$$;

-- Checks the arguments of claim, probe and exchange; NULL passes.
CREATE FUNCTION outbox._check_claim(
    max_entries int, lease interval, worker text, max_bytes int, max_keys int,
    patience interval, timeout interval
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox._check_range('max_entries', max_entries, 1, 1000000),
            outbox._check_range('max_keys', max_keys, 1, 2147483647),
            outbox._check_range('max_bytes', max_bytes, 1, 2147483647),
            outbox._check_interval('lease', lease, '1 microsecond', outbox._longest_lease()),
            outbox._check_size('worker', worker, 255),
            outbox._check_interval('patience', patience, '0', '1 second'),
            outbox._check_interval('timeout', timeout, '1 millisecond', '100 years');
END $$;
