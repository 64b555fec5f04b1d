package shop;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.opentelemetry.api.trace.propagation.W3CTraceContextPropagator;
import io.opentelemetry.context.Context;
import java.util.UUID;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
public class Checkout {
    private final Orders orders;

    Checkout(Orders orders) {
        this.orders = orders;
    }

    @Transactional
    public UUID placeOrder(String item) {
        var order = new PurchaseOrder();
        order.item = item;
        orders.save(order);

        var payload = JsonNodeFactory.instance.objectNode().put("item", item);
        var headers = JsonNodeFactory.instance.objectNode();
        W3CTraceContextPropagator.getInstance().inject(Context.current(), headers, ObjectNode::put);
        orders.enqueue(order.id, "order.placed.v1", payload.toString(), headers.toString());
        return order.id;
    }
}
