SELECT outbox._note_hash();
