package shop;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.Table;
import java.util.UUID;

@Entity
@Table(name = "orders")
public class PurchaseOrder {
    @Id
    UUID id = UUID.randomUUID();
    String item;
}
