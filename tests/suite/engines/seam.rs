//! The two engines are one product: they differ only in the functions that `sql/engine/interface` declares.

use std::collections::BTreeSet;

use outbox_tests::harness::*;

async fn of_both(sql: &str) -> [BTreeSet<String>; 2] {
    let of = async |engine| {
        let db = Db::with(engine, Postgres::shared()).await;
        let rows = db.client.query(sql, &[]).await.unwrap();
        rows.iter().map(|row| row.get(0)).collect()
    };
    [of(Engine::Native).await, of(Engine::Sql).await]
}

#[tokio::test]
async fn the_public_interface_is_the_same() {
    let [native, sql] = of_both(
        "SELECT format('%s(%s) %s: %s', proname, pg_get_function_arguments(oid), pg_get_function_result(oid), obj_description(oid))
         FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace AND NOT proname ^@ '_'
         UNION ALL
         SELECT viewname || definition FROM pg_views WHERE schemaname = 'outbox' AND NOT viewname ^@ '_'",
    )
    .await;
    assert!(native.len() > 30);
    assert_eq!(native, sql);
}

#[tokio::test]
async fn only_the_listed_functions_differ() {
    let [native, sql] = of_both(
        "SELECT proname || ' ' || pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace",
    )
    .await;
    let name = |function: &String| function.split(' ').next().unwrap().to_owned();
    let differing: BTreeSet<_> = native.difference(&sql).map(name).collect();
    let declared = output(
        std::process::Command::new("sh")
            .args([
                "-c",
                "sed -n 's/^CREATE FUNCTION outbox.\\([a-z_]*\\).*/\\1/p' *.sql",
            ])
            .current_dir(repository().join("sql/engine/interface")),
    );
    assert_eq!(differing, declared.lines().map(String::from).collect());
}
