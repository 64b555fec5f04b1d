package shop;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.opentelemetry.sdk.trace.SdkTracerProvider;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.IllegalTransactionStateException;
import org.springframework.transaction.annotation.Transactional;

/** SPRING_DATASOURCE_URL names the application's own role, which is only a writer. */
@SpringBootTest
class CheckoutTest {
    @Autowired Checkout checkout;
    @Autowired Orders orders;
    @Autowired JdbcTemplate database;

    List<String> enqueued(String column) {
        return database.queryForList("SELECT " + column + " FROM outbox.enqueued()", String.class);
    }

    @Test
    @Transactional
    void anOrderIsAnnounced() {
        var id = checkout.placeOrder("tea");
        assertThat(enqueued("key")).containsExactly(id.toString());
        assertThat(enqueued("payload->>'item'")).containsExactly("tea");
    }

    @Test
    void anEventNeedsATransaction() {
        assertThatThrownBy(() -> orders.enqueue(UUID.randomUUID(), "order.placed.v1", "{}", "{}"))
            .isInstanceOf(IllegalTransactionStateException.class);
    }

    @Test
    @Transactional
    void theEventCarriesTheTrace() {
        var span = SdkTracerProvider.builder().build().get("test").spanBuilder("checkout").startSpan();
        try (var current = span.makeCurrent()) {
            checkout.placeOrder("tea");
        }
        assertThat(enqueued("headers->>'traceparent'").get(0)).contains(span.getSpanContext().getTraceId());
    }
}
