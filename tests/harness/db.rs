//! A separate database for each test, and helpers that run SQL and return the result as plain text,
//! much as `psql -At` would print it.

use std::ops::Deref;

use tokio::sync::OnceCell;
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

use super::{Build, Engine, Postgres, eventually, unique};

pub struct Session {
    pub client: Client,
}

/// What a claim returned. Displays as its quoted id, to go into SQL.
pub struct Lease {
    pub id: String,
    pub ids: Vec<i64>,
}

impl std::fmt::Display for Lease {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "'{}'", self.id)
    }
}

impl Session {
    pub async fn connect(url: &str) -> Self {
        Self::try_connect(url).await.unwrap()
    }

    /// Connects, and keeps trying while the server is restarting.
    pub async fn reconnect(url: &str) -> Self {
        for _ in 0..1000 {
            match Self::try_connect(url).await {
                Ok(session) => return session,
                Err(_) => super::pause(100).await,
            }
        }
        panic!("PostgreSQL did not come back")
    }

    pub async fn try_connect(url: &str) -> Result<Self, tokio_postgres::Error> {
        let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
        tokio::spawn(connection);
        Ok(Session { client })
    }

    /// The last statement's rows: columns joined by `|`, rows by a space, NULL as nothing.
    /// An error is its SQLSTATE and message.
    pub async fn attempt(&self, sql: &str) -> Result<String, String> {
        let messages = tokio::time::timeout(super::PATIENCE * 4, self.client.simple_query(sql))
            .await
            .expect(sql);
        let messages = messages.map_err(|error| match error.as_db_error() {
            Some(error) => format!("{} {}", error.code().code(), error.message()),
            None => format!("{error}"),
        })?;
        let mut rows = Vec::new();
        for message in messages {
            match message {
                SimpleQueryMessage::RowDescription(_) => rows.clear(),
                SimpleQueryMessage::Row(row) => rows.push(
                    (0..row.len())
                        .map(|n| row.get(n).unwrap_or(""))
                        .collect::<Vec<_>>()
                        .join("|"),
                ),
                _ => {}
            }
        }
        Ok(rows.join(" "))
    }

    pub async fn sql(&self, sql: &str) -> String {
        self.attempt(sql)
            .await
            .unwrap_or_else(|error| panic!("{error}\nin: {sql}"))
    }

    pub async fn number(&self, sql: &str) -> i64 {
        self.sql(sql).await.parse().expect(sql)
    }

    pub async fn error(&self, sql: &str) -> String {
        self.attempt(sql).await.expect_err(sql)
    }

    pub async fn expect(&self, sql: &str, expected: &str) {
        assert_eq!(self.sql(sql).await, expected, "{sql}");
    }

    pub async fn until(&self, sql: &str, expected: &str) {
        eventually(&format!("{expected:?} from {sql}"), async || {
            (self.sql(sql).await == expected).then_some(())
        })
        .await
    }

    /// Enqueues an empty object on the topic `t` for each of the space-separated keys. The key `-`
    /// stands for no key.
    pub async fn enqueue(&self, keys: &str) {
        for key in keys.split(' ') {
            self.sql(&format!(
                "SELECT outbox.enqueue('t', '{{}}', nullif('{key}', '-'))"
            ))
            .await;
        }
    }

    /// Enqueues the payloads 1 to `count`; `key` is an expression of `n`.
    pub async fn enqueue_many(&self, topic: &str, count: usize, key: &str) {
        self.sql(&format!(
            "SELECT count(outbox.enqueue('{topic}', to_jsonb(n), ({key})::text)) FROM generate_series(1, {count}) n"
        ))
        .await;
    }

    pub async fn configure(&self, settings: &str) {
        self.sql(&format!("SELECT outbox.configure('default', {settings})"))
            .await;
    }

    pub async fn claim(&self, arguments: &str) -> Lease {
        let rows = self
            .sql(&format!(
                "SELECT lease_id, id FROM outbox.claim({arguments})"
            ))
            .await;
        let rows: Vec<_> = rows
            .split(' ')
            .filter_map(|row| row.split_once('|'))
            .collect();
        let id = rows
            .first()
            .map_or(uuid::Uuid::nil().to_string(), |row| row.0.into());
        Lease {
            id,
            ids: rows.iter().map(|row| row.1.parse().unwrap()).collect(),
        }
    }

    /// Claims, and checks which entries came.
    pub async fn claims(&self, arguments: &str, expected: &[i64]) -> Lease {
        let lease = self.claim(arguments).await;
        assert_eq!(lease.ids, expected, "claim({arguments})");
        lease
    }

    pub async fn ack(&self, lease: &Lease) {
        self.expect(
            &format!("SELECT outbox.ack({lease}, ARRAY{:?}::bigint[])", lease.ids),
            &lease.ids.len().to_string(),
        )
        .await;
    }

    /// Claims and acknowledges until nothing comes, and returns the ids in that order.
    pub async fn drain(&self) -> Vec<i64> {
        let mut ids = Vec::new();
        loop {
            let lease = self.claim("max_entries => 2000").await;
            if lease.ids.is_empty() {
                return ids;
            }
            self.ack(&lease).await;
            ids.extend(lease.ids);
        }
    }

    /// Blocks every entry of one claim. It starts with the last, so that no entry is held behind a
    /// blocked one before it is blocked itself.
    pub async fn block_all(&self, reason: &str) {
        let claimed = "SELECT * FROM outbox.claim(max_entries => 1000) ORDER BY id DESC";
        self.sql(&format!(
            "SELECT count(outbox.block(lease_id, id, '{reason}')) FROM ({claimed}) c"
        ))
        .await;
    }

    pub async fn until_drained(&self) {
        self.until("SELECT sum(pending) FROM outbox.stats", "0")
            .await;
    }

    /// Waits until some session of this database has this `wait_event_type`, such as `Lock`.
    pub async fn until_waiting_on(&self, kind: &str) {
        let sql = format!(
            "SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = '{kind}'"
        );
        self.until(&sql, "t").await;
    }
}

pub struct Db {
    pub name: String,
    pub url: String,
    session: Session,
}

impl Db {
    /// A new database in the shared cluster, with the outbox installed.
    pub async fn new() -> Self {
        // Copying a database takes a fraction of the time that an installation does.
        static TEMPLATE: OnceCell<String> = OnceCell::const_new();
        let install = async || {
            let db = Self::on(Postgres::shared()).await;
            // A template must have no connection.
            _ = db
                .attempt("SELECT pg_terminate_backend(pg_backend_pid())")
                .await;
            db.name
        };
        let template = TEMPLATE.get_or_init(install).await;
        let owner = match Engine::under_test() {
            Engine::Native => "postgres",
            Engine::Sql => "shop_owner",
        };
        Self::created(
            Postgres::shared(),
            &format!("TEMPLATE {template} OWNER {owner}"),
        )
        .await
    }

    pub async fn on(postgres: &Postgres) -> Self {
        Self::with(Engine::under_test(), postgres).await
    }

    pub async fn with(engine: Engine, postgres: &Postgres) -> Self {
        let db = Self::empty(postgres, "").await;
        engine.install(Build::under_test(), &db).await;
        db
    }

    /// A new database with a release's extension. The server must come from
    /// [`Postgres::with_library_of`].
    pub async fn released(release: Build, postgres: &Postgres) -> Self {
        Self::released_with(release, Engine::Native, postgres).await
    }

    pub async fn released_with(release: Build, engine: Engine, postgres: &Postgres) -> Self {
        let db = Self::empty(postgres, "").await;
        engine.install(release, &db).await;
        db
    }

    pub async fn empty(postgres: &Postgres, options: &str) -> Self {
        Self::created(postgres, &format!("TEMPLATE template0 {options}")).await
    }

    /// A new database, created with these options of `CREATE DATABASE`.
    pub async fn created(postgres: &Postgres, options: &str) -> Self {
        let name = unique("db");
        Session::connect(&postgres.url("postgres"))
            .await
            .sql(&format!("CREATE DATABASE {name} {options}"))
            .await;
        Self::existing(postgres, &name).await
    }

    pub async fn existing(postgres: &Postgres, name: &str) -> Self {
        let url = postgres.url(name);
        Db {
            name: name.into(),
            session: Session::connect(&url).await,
            url,
        }
    }

    pub async fn session(&self) -> Session {
        Session::connect(&self.url).await
    }

    /// Another connection, on which a transaction has begun.
    pub async fn begin(&self) -> Session {
        let session = self.session().await;
        session.sql("BEGIN").await;
        session
    }

    /// Gives the database to a user with no other rights, and returns that user's URL.
    pub async fn hand_to_owner(&self) -> String {
        // Every database's owner has the same name, so that a dump restores in another cluster.
        _ = self.attempt("CREATE ROLE shop_owner LOGIN").await;
        self.sql(&format!("ALTER DATABASE {} OWNER TO shop_owner", self.name))
            .await;
        self.url_of("shop_owner")
    }

    /// The URL of a new user who is allowed these kinds of access, such as `"writer, worker"`.
    pub async fn url_as(&self, kinds: &str) -> String {
        let user = self.new_role(kinds).await;
        self.url_of(&user)
    }

    /// Creates a user as `url_as` does, and returns the user's name.
    pub async fn new_role(&self, kinds: &str) -> String {
        let user = unique("user");
        self.sql(&format!("CREATE ROLE {user} LOGIN")).await;
        for access in kinds.split_terminator(", ") {
            self.sql(&format!("SELECT outbox.allow('{user}', '{access}')"))
                .await;
        }
        user
    }

    pub fn url_of(&self, user: &str) -> String {
        self.url.replace("//postgres@", &format!("//{user}@"))
    }
}

impl Deref for Db {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}
