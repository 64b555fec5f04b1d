package example;

import jakarta.persistence.Entity;
import jakarta.persistence.EntityManager;
import jakarta.persistence.Id;
import jakarta.persistence.Table;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

/** Enqueue inside Spring's {@code @Transactional}, with JPA. */
@SpringBootApplication
public class WithSpring {
    @Entity
    @Table(name = "orders")
    public static class Purchase {
        @Id
        String id;
    }

    @Service
    public static class Orders {
        private final EntityManager entities;

        Orders(EntityManager entities) {
            this.entities = entities;
        }

        @Transactional
        public Long place(String order, String json, boolean paid) {
            var purchase = new Purchase();
            purchase.id = order;
            entities.merge(purchase);
            var entry = (Long) entities
                .createNativeQuery("SELECT outbox.enqueue('orders', cast(?1 AS jsonb), key => ?2, idempotency_key => ?3)", Long.class)
                .setParameter(1, json).setParameter(2, order).setParameter(3, "create/" + order)
                .getSingleResult();
            if (!paid) {
                throw new IllegalStateException("not paid");
            }
            return entry;
        }
    }

    public static void main(String[] arguments) {
        try (var application = SpringApplication.run(WithSpring.class, arguments)) {
            var orders = application.getBean(Orders.class);
            for (int round = 0; round < 2; round++) {
                System.out.println(orders.place("kept", "{\"order\": \"kept\"}", true) == null ? "duplicate" : "enqueued");
            }
            orders.place("rolled-back", "{}", false);
        } catch (IllegalStateException rolledBack) {
            System.err.println(rolledBack.getMessage());
        }
    }
}
