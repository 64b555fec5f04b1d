-- Checks the arguments of a claim; NULL passes.
CREATE FUNCTION outbox._check_claim(
    max_entries int, lease interval, worker text, max_bytes int, max_keys int
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF max_entries NOT BETWEEN 1 AND 1000000 THEN
        RAISE invalid_parameter_value USING MESSAGE =
            format('max_entries must be between 1 and 1000000, not %s', max_entries);
    ELSIF max_keys < 1 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'max_keys must be at least 1';
    ELSIF max_bytes < 1 THEN
        RAISE invalid_parameter_value USING MESSAGE =
            format('max_bytes must be at least 1, not %s', max_bytes);
    ELSIF extract(epoch FROM lease) <= 0
       OR extract(epoch FROM lease) > extract(epoch FROM outbox._longest_lease()) THEN
        RAISE invalid_parameter_value USING MESSAGE =
            format('lease must be more than 0 and at most %s', outbox._longest_lease());
    ELSIF octet_length(worker) > 255 THEN
        RAISE program_limit_exceeded USING MESSAGE = 'worker is over the limit of 255 bytes';
    END IF;
END $$;
