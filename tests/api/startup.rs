//! Each way of failing to start gives one clear message.

use std::net::TcpListener;
use std::process::Command;

use crate::process::crashtail;
use crate::standin::Cluster;

#[track_caller]
fn assert_refuses(url: &str, adjust: impl FnOnce(&mut Command) -> &mut Command, message: &str) {
    let (mut command, _folder) = crashtail(url);
    let output = adjust(command.arg("agent")).output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    let complaints: Vec<_> = stderr.lines().filter(|line| !line.contains("INFO")).collect();
    std::assert_matches!(complaints[..], [only] if only.contains(message), "{stderr}");
    assert_eq!(output.status.code(), Some(2));
}

fn any_port(command: &mut Command) -> &mut Command {
    command.args(["--listen", "127.0.0.1:0"])
}

#[test]
fn no_kubeconfig() {
    assert_refuses("", |command| any_port(command).env("KUBECONFIG", "absent"), "no usable kubeconfig");
}

#[test]
fn an_api_server_that_hangs_up() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    assert_refuses(&url, any_port, "cannot reach the API server");
}

#[test]
fn a_missing_permission() {
    for permission in ["list pods", "watch pods"] {
        let cluster = Cluster::start();
        cluster.forbid(permission);
        assert_refuses(&cluster.url(), any_port, &format!("missing permission: {permission}"));
    }
}

#[test]
fn a_port_in_use() {
    let cluster = Cluster::start();
    let taken = cluster.url().replace("http://", "");
    assert_refuses(&cluster.url(), |command| command.args(["--listen", &taken]), &format!("cannot listen on {taken}"));
}

#[test]
fn no_folder_of_logs() {
    let files = ["--source", "files", "--node", "node-1", "--log-dir", "absent"];
    assert_refuses(
        &Cluster::start().url(),
        |command| any_port(command).args(files),
        "cannot read the node's logs in absent",
    );
}
