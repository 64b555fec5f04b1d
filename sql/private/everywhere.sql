-- These functions are never called. The right to execute one stands for that access to all
-- destinations.
--
-- A confined role has the same grants on the public functions as any other. If only its rows in
-- _permission confined it, it would reach everything once they were lost. If only rows gave access,
-- a test cleaner that empties every table would lock the application out.
CREATE FUNCTION outbox._everywhere_writer() RETURNS void LANGUAGE sql AS '';
CREATE FUNCTION outbox._everywhere_worker() RETURNS void LANGUAGE sql AS '';
CREATE FUNCTION outbox._everywhere_operator() RETURNS void LANGUAGE sql AS '';
CREATE FUNCTION outbox._everywhere_monitor() RETURNS void LANGUAGE sql AS '';
