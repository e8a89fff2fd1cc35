use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::process::{Agent, crashtail};
use crate::standin::Cluster;
use crate::{PANIC, recovered};

/// The exit code, and standard output followed by standard error.
fn outcome(command: &mut Command) -> (i32, String) {
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn why(cluster: &Cluster, arguments: &str) -> (i32, String) {
    let (mut command, _folder) = crashtail(&cluster.url());
    outcome(command.arg("why").args(arguments.split_whitespace()))
}

fn problems(cluster: &Cluster, arguments: &str) -> Vec<Value> {
    why(cluster, &format!("{arguments} -o json")).1.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn assert_says((code, text): (i32, String), wanted_code: i32, phrases: &[&str]) {
    assert!(phrases.iter().all(|phrase| text.contains(phrase)) && !text.contains('\x1b'), "{text}");
    assert_eq!(code, wanted_code, "{text}");
}

fn troubled_shop() -> Cluster {
    let cluster = Cluster::start();
    // A death can be the current instance, the previous one, or both.
    cluster.pod("shop/cart-a", "Deployment/cart").print(PANIC).exit(2);
    cluster.pod("shop/cart-b", "Deployment/cart").print(PANIC).exit(2).restart();
    cluster.pod("shop/cart-c", "Deployment/cart").print(PANIC).exit(2).wait("CrashLoopBackOff", "");
    cluster.pod("shop/search-0", "StatefulSet/search").run_out_of_memory();
    cluster.pod("shop/web-a", "Deployment/web").print(&recovered(1)).print(&recovered(2));
    cluster.pod("bank/ledger", "").exit(139);
    cluster
}

#[test]
fn it_groups_by_bug_and_agrees_with_the_agent() {
    let cluster = troubled_shop();
    let (found, alerts) = (problems(&cluster, "-A"), Agent::start(&cluster).stop());
    assert_eq!((found.len(), alerts.len()), (3, 5));
    assert_eq!(found[0]["pods"], json!(["cart-a", "cart-b", "cart-c"]));
    let verdict = |line: &Value| ["workload", "cause", "fingerprint", "culprit"].map(|field| line[field].clone());
    assert!(alerts.iter().all(|alert| found.iter().any(|problem| verdict(problem) == verdict(alert))));
}

#[test]
fn it_marks_the_culprit_and_says_what_to_look_at() {
    let phrases = [
        "CRASH shop/deployment/cart",
        ">     /app/main.go:7",
        "memory limit is 256Mi",
        "RECOVERED",
        "3 problems among 5 pods",
    ];
    assert_says(why(&troubled_shop(), ""), 1, &phrases);
}

#[test]
fn it_narrows_as_kubectl_does() {
    let cluster = troubled_shop();
    let fingerprint = problems(&cluster, "sts/search")[0]["fingerprint"].as_str().unwrap()[..8].to_uppercase();
    for (arguments, pods) in [
        ("deploy/cart", json!(["cart-a", "cart-b", "cart-c"])),
        ("rs cart-5d8f7c9b6", json!(["cart-a", "cart-b", "cart-c"])),
        ("po/cart-b", json!(["cart-b"])),
        ("-l app=web --kubeconfig kubeconfig --context standin", json!(["web-a"])),
        ("-n bank", json!(["ledger"])),
        (&format!("-A --fingerprint {fingerprint}"), json!(["search-0"])),
    ] {
        let found = problems(&cluster, arguments);
        assert_eq!(found.iter().map(|problem| &problem["pods"]).collect::<Vec<_>>(), [&pods], "{arguments}");
    }
    assert_says(why(&cluster, "deploy/typo"), 2, &["no pods of deployment/typo in namespace shop"]);
    assert_says(why(&cluster, "--context typo"), 2, &["typo"]);
    assert_says(why(&cluster, "deploy/cart --fingerprint 0000"), 0, &["No sign of bug 0000", "1 other problem"]);
}

#[test]
fn it_says_when_all_is_well_but_not_when_it_could_not_look() {
    let cluster = Cluster::start();
    cluster.pod("shop/cart", "").print("FATAL is only a word here");
    assert_says(why(&cluster, ""), 0, &["All is well"]);
    cluster.forbid("get pods/log");
    assert_says(why(&cluster, ""), 2, &["in what could be read", "missing permission: get pods/log"]);
    cluster.forbid("list pods");
    assert_says(why(&cluster, ""), 2, &["missing permission: list pods"]);
}

#[test]
fn it_says_when_a_log_is_gone() {
    let cluster = Cluster::start();
    cluster.pod("shop/cart", "").print(PANIC).exit(2).lose_logs();
    assert_says(why(&cluster, ""), 1, &["gone, so this is from pod status alone", "exit code 2"]);
}

#[test]
fn it_lists_containers_that_cannot_start() {
    let cluster = Cluster::start();
    cluster
        .pod("shop/cart", "")
        .exit(0)
        .wait("ImagePullBackOff", "pull \x1b[2Jhttps://ci:hunter2secret@example.com/cart\nfailed");
    let said = why(&cluster, "-A");
    assert!(!said.1.contains("hunter2secret"));
    assert_says(said, 1, &["CANNOT START shop/pod/cart", "ImagePullBackOff: pull"]);
    assert_eq!(problems(&cluster, "")[0]["type"], "cannot_start");
}

#[test]
fn it_works_as_a_kubectl_plugin() {
    let cluster = troubled_shop();
    for arguments in [&["deploy/cart"][..], &["why", "deploy/cart"], &[]] {
        let (mut command, _folder) = crashtail(&cluster.url());
        assert_says(outcome(command.arg0("/usr/bin/kubectl-crashtail").args(arguments)), 1, &["no shard for key 17"]);
    }
}

#[test]
fn completions_know_the_flags() {
    let (mut command, _folder) = crashtail("");
    assert_says(outcome(command.args(["completions", "bash"])), 0, &["--fingerprint", "--exit-code"]);
}
