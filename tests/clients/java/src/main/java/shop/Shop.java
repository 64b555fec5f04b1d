package shop;

import org.springframework.boot.autoconfigure.SpringBootApplication;

/** An order and the event that announces it, with Spring Data JPA. */
@SpringBootApplication
public class Shop {}
