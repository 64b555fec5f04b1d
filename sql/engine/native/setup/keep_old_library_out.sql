-- The upgrade has just declared enqueue anew, which lets the library of 0.1.0 back in.
SELECT outbox._shut_out_old_library()
WHERE EXISTS (TABLE outbox._subscription)
   OR EXISTS (SELECT FROM outbox._permission WHERE access = 'writer' AND destination <> '');
