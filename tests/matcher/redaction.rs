//! No secret leaves the process, wherever in a report it stands.

use crate::{PANIC, RULES, crash, judge};

const SECRET: &str = "Zq8xT3vKw9";

/// `§` stands for the secret.
const LEAKS: &[&str] = &[
    "cannot reach postgres://shop:§@db:5432/shop",
    "redis://:§@cache",
    "amqp://shop:a/b@§@mq/vhost",
    "https://§§@git.example.com/shop.git",
    "shop:§@tcp(db:3306)/shop",
    "Authorization: Bearer §",
    "map[Authorization:[Basic §]]",
    "sent bearer §",
    "Cookie: theme=dark; session=§",
    "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.§",
    "password=§",
    "DB_PASSWORD: §",
    "PGPASSWORD=§ psql",
    "Server=db;Pwd=§;",
    "password=\"two words §\"",
    "{'password': 'two words §'}",
    r#"{"apiKey":"§"}"#,
    r#"{\"client_secret\":\"two words §\"}"#,
    r#"{\\\"token\\\":\\\"§\\\"}"#,
    ":password=>\"§\"",
    "{User:shop Password:§}",
    "Command '['mysql', '--password', '§']' failed",
    "--password §",
    "GET /hook?access_token=§&page=2",
    "https://shop.blob.example.com/a?sv=1&sig=§",
    "invalid token: § has expired",
    r"password\u003d§",
    "MIIEowIBAAKCAQEA§§§§§",
    "X-Api-Key: §",
    "AWS_SECRET_ACCESS_KEY=§",
    "AIza§§",
    "ghp_§§",
    "sk-§§§",
    "<password>§</password>",
    "pass\x1b[0mword=§",
    r"-----BEGIN PRIVATE KEY-----\n§\n-----END PRIVATE KEY-----",
    "-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEA§\n§\n-----END RSA PRIVATE KEY-----",
];

fn assert_no_leak(log: &str) {
    for (_, bug) in judge(log, Some(1)) {
        assert!(!format!("{bug:?}").contains(&SECRET[..5]), "{:.300}\n{bug:#?}", log);
    }
}

#[test]
fn secrets_are_redacted_in_every_kind_of_report() {
    for leak in LEAKS.iter().map(|leak| leak.replace('§', SECRET)) {
        let quoted = serde_json::to_string(&leak).unwrap();
        assert!(RULES.redact(&leak).contains("[redacted]"), "{leak}");
        assert_no_leak(&leak);
        assert_no_leak(&format!("ERROR {leak}\n"));
        assert_no_leak(&format!("{leak}\nKilled\n"));
        assert_no_leak(&PANIC.replace("no shards", &leak));
        assert_no_leak(&format!("{{\"level\":\"fatal\",\"msg\":\"failed\",\"error\":{quoted}}}\n"));
        assert_no_leak(&format!("level=error msg={quoted}\n"));
        assert_no_leak(&format!("Exception in thread \"main\" a.B: x\nCaused by: a.C: {leak}\n\tat a.B.c(B.java:1)\n"));
    }
}

#[test]
fn a_secret_is_redacted_wherever_its_line_is_cut() {
    for leak in ["postgres://shop:§§@db", "password=\"a §§\"", "shop:§§@tcp(db)/shop", "ghp_§§", "bearer §§"]
    {
        let leak = leak.replace('§', SECRET);
        for padding in [512, 1024, 2048].into_iter().flat_map(|limit| limit - 50..limit) {
            let line = format!("{} {leak}", "x".repeat(padding));
            assert_no_leak(&line);
            assert_no_leak(&PANIC.replace("no shards", &line));
        }
    }
}

#[test]
fn what_only_speaks_of_secrets_is_kept() {
    for text in [
        "password authentication failed for user \"shop\"",
        "secrets \"loft-token\" not found",
        "failed to get secret: connection refused",
        "invalid token: signature is invalid",
        "open /var/run/secrets/token: no such file or directory",
        "cannot refresh token: Unauthorized",
        "Access denied for user 'shop' (using password: YES)",
        "bearer token is missing",
        "basic authentication failed",
        "KeyError: 'SECRET_NAME'",
        "GET https://shop.example.com:8443/users failed for a@example.com",
        "SyntaxError: Unexpected token ';'",
    ] {
        assert_eq!(crash(text).summary, text);
    }
}

#[test]
fn terminal_escapes_go_and_other_punctuation_stays() {
    let bug = crash(PANIC.replace("no shards", "\x1b]0;title\x07\x1b[2J{{ .Labels }} \"a\" \\ \u{202e}b\x08\rc"));
    assert_eq!(bug.summary, "{{ .Labels }} \"a\" \\ bc");
}
