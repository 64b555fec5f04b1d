package example;

import jakarta.persistence.Entity;
import jakarta.persistence.EntityManager;
import jakarta.persistence.EntityManagerFactory;
import jakarta.persistence.Id;
import jakarta.persistence.Table;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;

/** Two overlapping transactions on one order. Hibernate updates the row only as each commits. */
@SpringBootApplication(proxyBeanMethods = false)
public final class OverlappingHibernate {
    @Entity
    @Table(name = "orders")
    public static class Sale {
        @Id
        String id;
        String status;
    }

    private OverlappingHibernate() {}

    private static void beginToSetStatus(EntityManager entities, String status) {
        entities.getTransaction().begin();
        var order = entities.find(Sale.class, "order-1");
        entities.createNativeQuery("SELECT outbox.enqueue('orders', to_jsonb(cast(?1 AS text)), key => ?2)")
            .setParameter(1, status).setParameter(2, order.id)
            .getSingleResult();
        order.status = status;
    }

    public static void main(String[] arguments) {
        try (var application = SpringApplication.run(OverlappingHibernate.class, arguments);
             var first = application.getBean(EntityManagerFactory.class).createEntityManager();
             var second = application.getBean(EntityManagerFactory.class).createEntityManager()) {
            beginToSetStatus(first, "paid");
            beginToSetStatus(second, "cancelled");
            second.getTransaction().commit();
            first.getTransaction().commit();
        }
    }
}
