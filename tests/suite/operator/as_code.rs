//! `export` and `apply`.

use outbox_tests::harness::*;

use crate::examples::docs::{blocks, page};

async fn apply(url: &str, text: impl AsRef<[u8]>, flags: &str) -> Run {
    let file = scratch("apply").join("outbox.toml");
    std::fs::write(&file, text).unwrap();
    cli(url, &format!("apply {file:?} {flags}")).await
}

async fn export(db: &Db) -> String {
    cli(&db.url, "export").await.exits(0).out
}

#[tokio::test]
async fn the_how_tos_file_gives_its_output_however_it_is_saved() {
    let page = page("docs/how-to/settings-as-code.md");
    let block = |wanted| {
        blocks(&page)
            .find(|(language, _)| *language == wanted)
            .unwrap()
            .1
    };
    let file = block("toml");
    for saved in [
        file.into(),
        format!("\u{feff}{}", file.replace('\n', " \r\n").trim_end()),
    ] {
        let db = Db::new().await;
        _ = db.attempt("CREATE ROLE shop").await;
        let before = export(&db).await;
        assert_has(
            &apply(&db.url, &saved, "--dry-run").await.exits(0).out,
            "dry run of 6",
        );
        assert_eq!(export(&db).await, before);
        assert_eq!(
            apply(&db.url, &saved, "--prune").await.exits(0).out,
            block("text")
        );
        let again = apply(&db.url, saved.replace("3 days", "72h"), "--prune").await;
        assert_eq!(again.out, "There is nothing to change.\n");
    }
}

#[tokio::test]
async fn an_export_makes_another_database_equal_but_for_endpoints_and_pauses() {
    let (db, other) = (Db::new().await, Db::new().await);
    let role = db.new_role("monitor, endpoints").await;
    db.sql(&format!(
        r#"SELECT outbox.create_destination('o''dd "name".é'), outbox.set_endpoint('acme', 'http://a/', '{{aHVudGVyMg==}}');
           SELECT outbox.configure('o''dd "name".é', lease => '1500 ms', retention => '1 year', paused => true),
                  outbox.subscribe('o''dd "name".é', type => 'order.*'), outbox.subscribe('acme'),
                  outbox.allow('{role}', 'worker', 'o''dd "name".é'), outbox.allow('{role}', 'worker', 'acme')"#
    ))
    .await;
    let file = export(&db).await;
    assert!(!file.contains("acme") && !file.contains("paused"), "{file}");
    apply(&other.url, &file, "").await.exits(0);
    assert_eq!(export(&other).await, file);
    assert_eq!(
        apply(&db.url, &file, "--prune").await.out,
        "There is nothing to change.\n"
    );
    db.expect(
        "SELECT count(*), sum(paused::int) FROM outbox.destinations",
        "3|1",
    )
    .await;
}

#[tokio::test]
async fn only_prune_removes_and_never_a_destination_that_has_entries() {
    let db = Db::new().await;
    let (empty, role) = (export(&db).await, db.new_role("").await);
    db.sql(&format!(
        "SELECT outbox.create_destination('billing'), outbox.subscribe('billing'), outbox.allow('{role}', 'worker', 'billing'),
                outbox.set_ttl('default', '1 hour'), outbox.configure('default', retention => '90 days'), outbox.enqueue('t', '1')"
    ))
    .await;
    let (full, file) = (export(&db).await, "[destinations.default]");
    let kept = apply(&db.url, file, "--json").await.exits(0).json();
    assert_eq!(kept["not_pruned"].as_array().unwrap().len(), 5);
    let refusal = apply(&db.url, file, "--prune").await.exits(1);
    assert_has(
        &refusal.errors,
        "nothing was changed: - destination billing",
    );
    assert_has(&refusal.errors, "1 open and 0 blocked entries");
    assert_eq!(export(&db).await, full);

    db.ack(&db.claim("'billing'").await).await;
    apply(&db.url, file, "--prune").await.exits(0);
    assert_eq!(export(&db).await, empty);
}

#[tokio::test]
async fn a_mistake_changes_nothing_and_is_named_with_its_line() {
    let db = Db::new().await;
    let (operator, before) = (db.url_as("operator").await, export(&db).await);
    for (rest, cause) in [
        (
            "retention = '3 dais'",
            "line 3: invalid input syntax for type interval",
        ),
        ("retention = 7", "line 3: retention needs a unit"),
        ("retention = '7'", "line 3: retention needs a unit"),
        ("lease = '2 hours'", "line 3: lease must be between"),
        (
            "on_blocked = true",
            "line 3: on_blocked must be pass or hold",
        ),
        ("retension = '1 day'", "line 3, column 1"),
        ("paused = true", "line 3, column 1"),
        ("retention = “1 day”", "curly quote"),
        ("[destinations.new]", "line 3"),
        (
            "[[subscriptions]]\ndestination = 'nwe'",
            "no [destinations.nwe]",
        ),
        (
            "[[subscriptions]]\ndestination = 'new'\ntopic = 'orders '",
            "line 3: a pattern must not",
        ),
        (
            "[[rights]]\nrole = 'postgres'\naccess = 'writer'",
            "line 3: permission denied",
        ),
    ] {
        let file = format!("[destinations.new]\nttl = '1 day'\n{rest}");
        assert_has(&apply(&operator, file, "").await.exits(1).errors, cause);
    }
    let utf16: Vec<u8> = "\u{feff}[destinations.new]"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_has(
        &apply(&operator, utf16, "").await.exits(1).errors,
        "as UTF-8 text",
    );
    assert_has(
        &apply(&db.url, "", "--prune").await.exits(1).errors,
        "no [destinations.NAME]",
    );
    assert_eq!(export(&db).await, before);
}

#[tokio::test]
async fn its_transaction_has_time_limits() {
    let db = Db::new().await;
    db.sql(
        "CREATE TABLE limits (statement text, idle text);
         GRANT INSERT ON limits TO PUBLIC;
         CREATE FUNCTION note_limits() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             INSERT INTO public.limits VALUES (current_setting('statement_timeout'),
                                               current_setting('idle_in_transaction_session_timeout'));
             RETURN NULL;
         END $$;
         CREATE TRIGGER note_limits AFTER INSERT ON outbox._destination EXECUTE FUNCTION note_limits()",
    )
    .await;
    apply(&db.url, "[destinations.new]", "").await.exits(0);
    db.expect("SELECT DISTINCT * FROM limits", "1h|1min").await;
}
