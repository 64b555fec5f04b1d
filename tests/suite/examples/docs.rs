//! The manual's commands work, and its reference is complete.

use std::collections::BTreeSet;

use outbox_tests::harness::*;

pub fn page(path: &str) -> String {
    std::fs::read_to_string(repository().join(path)).unwrap()
}

/// The fenced blocks of a page, with their languages.
pub fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.split_once('\n'))
}

/// The sections of the relay's config file, each as the prefix of its keys.
pub const CONFIG_SECTIONS: [&str; 12] = [
    "",
    "admin.",
    "admin.console.",
    "destinations.d.",
    "destinations.d.kafka.",
    "databases.d.",
    "endpoints.",
    "destinations.d.nats.",
    "destinations.d.amqp.",
    "destinations.d.sqs.",
    "destinations.d.http.",
    "destinations.d.http.oauth2.",
];

/// The relay lists the keys of a section when it refuses an unknown one.
pub async fn keys_of(build: Build, section: &str) -> BTreeSet<String> {
    let file = scratch("keys").join("relay.toml");
    std::fs::write(&file, format!("{section}unknown = 1")).unwrap();
    let refusal = cli_of(build, "", &format!("run --config {file:?}")).await;
    let expected = refusal.errors.split_once("expected").unwrap().1;
    let quoted = expected.split('`').skip(1).step_by(2);
    quoted.map(String::from).collect()
}

pub async fn with_runbooks_entries(db: &Db) {
    db.sql("SELECT outbox.enqueue('orders', '{}', 'order-' || n) FROM generate_series(1, 4) n")
        .await;
    let lease = db.claim("").await;
    db.sql(&format!("SELECT outbox.block({lease}, n, 'HTTP ' || 421 + n) FROM generate_series(1, 3) n; SELECT outbox.ack({lease}, '{{4}}')")).await;
}

#[tokio::test]
async fn the_runbook_runs() {
    let db = Db::new().await;
    with_runbooks_entries(&db).await;
    let operator = db.url_as("operator").await;
    for (language, block) in blocks(&page("docs/blocked-entries.md")) {
        if language == "sql" {
            assert_ne!(Session::connect(&operator).await.sql(block).await, "");
            continue;
        }
        let mut shell = std::process::Command::new("sh");
        let script = format!(
            "set -e; outbox_relay() {{ \"$0\" \"$@\"; }}; {}",
            block.replace("outbox-relay", "outbox_relay")
        );
        shell
            .args(["-c", &script])
            .arg(Build::under_test().relay().get_program())
            .env("OUTBOX_DATABASE_URL", &operator)
            .current_dir(scratch("runbook"));
        Run::of(shell).await.exits(0);
    }
    db.expect(
        "SELECT action FROM outbox.audit ORDER BY id",
        "allow reopen retry_now discard amend amend reopen purge replay configure configure",
    )
    .await;
}

#[tokio::test]
async fn the_sql_references_examples_run() {
    let db = Db::new().await;
    let reference = page("docs/reference/sql.md");
    for (_, example) in blocks(&reference) {
        db.sql("SELECT outbox.enqueue('orders', '{}', 'customer-' || n || '/1') FROM generate_series(6, 7) n").await;
        db.sql(example).await;
    }
    db.expect(
        "SELECT DISTINCT action FROM outbox.audit ORDER BY 1",
        "amend discard purge reset",
    )
    .await;
}

#[tokio::test]
async fn the_readmes_example_runs() {
    let db = Db::new().await;
    db.sql("CREATE TABLE orders (id int, status text)").await;
    db.sql(
        blocks(&page("README.md"))
            .find(|(language, _)| *language == "sql")
            .unwrap()
            .1,
    )
    .await;
    db.expect("SELECT pending FROM outbox.stats", "1").await;
}

#[tokio::test]
async fn every_public_name_is_in_the_reference_and_every_object_has_a_comment() {
    let (db, endpoint) = (Db::new().await, Endpoint::accepting().await);
    let assert_in = |pages: &[&str], names: Vec<&str>| {
        let text: String = pages
            .iter()
            .map(|name| page(&format!("docs/{name}.md")))
            .collect();
        let words: Vec<_> = text
            .split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-')
            .collect();
        let missing: Vec<_> = names.iter().filter(|name| !words.contains(name)).collect();
        assert!(
            names.len() > 10 && missing.is_empty(),
            "not in {pages:?}: {missing:?}"
        );
    };
    let public = r"SELECT unnest(proname || proargnames::name[]) FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace AND proname NOT LIKE '\_%'
                   UNION SELECT unnest(ARRAY[table_name, column_name]) FROM information_schema.columns WHERE table_schema = 'outbox' AND table_name NOT LIKE '\_%'";
    assert_in(
        &["reference/sql", "reference/sql-workers", "how-to/moving-in"],
        db.sql(public).await.split(' ').collect(),
    );
    let bare = "SELECT proname FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace AND obj_description(oid) IS NULL
                UNION SELECT relname FROM pg_class WHERE relnamespace = 'outbox'::regnamespace AND relkind IN ('r', 'v') AND obj_description(oid) IS NULL";
    db.expect(bare, "").await;

    let completions = cli("", "completions bash").await.out;
    let options = completions
        .lines()
        .filter_map(|line| line.trim().strip_prefix("opts=\""));
    let flags = options
        .flat_map(|line| line.split([' ', '"']))
        .filter(|word| word.starts_with("--") && !["--help", "--version"].contains(word));
    assert_in(&["reference/relay", "reference/sinks"], flags.collect());

    let mut keys = BTreeSet::new();
    for section in CONFIG_SECTIONS {
        keys.extend(keys_of(Build::Current, section).await);
    }
    assert_in(
        &["reference/relay", "how-to/console", "reference/sinks"],
        keys.iter().map(String::as_str).collect(),
    );

    let relay = Relay::http(&db, &endpoint.url, "").await;
    relay.until_page_has("/metrics", "outbox_pending{").await;
    let metrics = relay.get("/metrics").await.1;
    let series = metrics
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split(['{', ' ']).next());
    assert_in(
        &["reference/metrics"],
        series
            .map(|name| {
                name.trim_end_matches("_bucket")
                    .trim_end_matches("_sum")
                    .trim_end_matches("_count")
            })
            .collect(),
    );
}

#[test]
fn the_pages_quote_the_clients() {
    let mut cat = std::process::Command::new("sh");
    cat.args([
        "-c",
        "cat */*.py */*.ts django/shop/*.py java/src/main/java/*/*",
    ]);
    let sources = output(cat.current_dir(repository().join("tests/clients")));
    let how_to = std::fs::read_dir(repository().join("docs/how-to")).unwrap();
    let pages: Vec<_> = how_to
        .map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap())
        .collect();
    let code = pages.iter().flat_map(|page| blocks(page));
    let code = code.filter(|(language, _)| ["java", "python", "ts"].contains(language));
    let lines: Vec<_> = code.flat_map(|(_, block)| block.lines()).collect();
    assert!(lines.len() > 50);
    for line in lines {
        assert!(sources.contains(line.trim()), "no client has: {line}");
    }
}

/// The anchor that a Markdown renderer makes of a heading.
fn anchor(heading: &str) -> String {
    let words = heading
        .trim_start_matches('#')
        .trim()
        .to_lowercase()
        .replace(' ', "-");
    words.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    let mut find = std::process::Command::new("find");
    find.args([
        "README.md",
        "CHANGELOG.md",
        "docs",
        "sql",
        "tests/README.md",
        "-name",
        "*.md",
    ]);
    let mut broken = Vec::new();
    for path in output(find.current_dir(repository())).lines() {
        for rest in page(path).split("](").skip(1) {
            let link = rest.split(')').next().unwrap();
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let own = repository().join(path);
            let target = if file.is_empty() {
                own
            } else {
                own.with_file_name(file)
            };
            let has_heading = || {
                let text = std::fs::read_to_string(&target).unwrap();
                text.lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            if !(target.exists() && (heading.is_empty() || has_heading())) {
                broken.push(format!("{path}: {link}"));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
