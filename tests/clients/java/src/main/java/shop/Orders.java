package shop;

import java.util.UUID;
import org.springframework.data.jpa.repository.JpaRepository;
import org.springframework.data.jpa.repository.Query;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;

public interface Orders extends JpaRepository<PurchaseOrder, UUID> {
    /** MANDATORY refuses a call outside a transaction, which would commit the event by itself. */
    @Transactional(propagation = Propagation.MANDATORY)
    @Query(nativeQuery = true, value = """
        SELECT outbox.enqueue('orders', cast(:payload AS jsonb), key => cast(:key AS text),
                              type => :type, headers => cast(:headers AS jsonb))""")
    Long enqueue(UUID key, String type, String payload, String headers);
}
