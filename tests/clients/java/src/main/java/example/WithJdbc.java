package example;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;

/** Enqueue with plain JDBC. */
public final class WithJdbc {
    private WithJdbc() {}

    static Long placeOrder(Connection connection, String order, String json) throws SQLException {
        try (var insert = connection.prepareStatement("INSERT INTO orders VALUES (?) ON CONFLICT DO NOTHING");
             var enqueue = connection.prepareStatement(
                 "SELECT outbox.enqueue('orders', cast(? AS jsonb), key => ?, idempotency_key => ?)")) {
            insert.setString(1, order);
            insert.executeUpdate();
            enqueue.setString(1, json);
            enqueue.setString(2, order);
            enqueue.setString(3, "create/" + order);
            try (var result = enqueue.executeQuery()) {
                return result.next() ? result.getObject(1, Long.class) : null;
            }
        }
    }

    public static void main(String[] arguments) throws SQLException {
        try (var connection = DriverManager.getConnection(System.getenv("SPRING_DATASOURCE_URL"))) {
            connection.setAutoCommit(false);
            for (int round = 0; round < 2; round++) {
                System.out.println(placeOrder(connection, "kept", "{\"order\": \"kept\"}") == null ? "duplicate" : "enqueued");
                connection.commit();
            }
            placeOrder(connection, "rolled-back", "{}");
            connection.rollback();
        }
    }
}
