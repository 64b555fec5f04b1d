package example;

import org.flywaydb.core.Flyway;

/** Applies the migrations of a folder with Flyway. Arguments: the JDBC URL, the user and the folder. */
public final class Migrate {
    private Migrate() {}

    public static void main(String[] arguments) {
        Flyway.configure()
                .dataSource(arguments[0], arguments[1], "")
                .locations("filesystem:" + arguments[2])
                .baselineOnMigrate(true)
                .baselineVersion("0")
                .load()
                .migrate();
    }
}
