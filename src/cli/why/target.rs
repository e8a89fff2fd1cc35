//! The workload or pod that the user names, written as kubectl takes it.

use std::fmt;

use anyhow::{Result, bail};

/// Kubernetes's short names, and those of the controllers that crashtail knows.
const SHORT_NAMES: [(&str, &str); 9] = [
    ("po", "pod"),
    ("deploy", "deployment"),
    ("rs", "replicaset"),
    ("rc", "replicationcontroller"),
    ("sts", "statefulset"),
    ("ds", "daemonset"),
    ("cj", "cronjob"),
    ("ro", "rollout"),
    ("kservice", "ksvc"),
];

#[derive(Debug, PartialEq, Eq)]
pub struct Target {
    /// With none, anything of that name.
    kind: Option<String>,
    name: String,
}

impl Target {
    /// Takes `TYPE/NAME`, `TYPE NAME`, `NAME` or nothing.
    pub fn parse(words: &[String]) -> Result<Option<Self>> {
        let text = words.join("/").to_lowercase();
        let (kind, name) = match text.split('/').collect::<Vec<_>>()[..] {
            _ if words.is_empty() => return Ok(None),
            [name] if !name.is_empty() => (None, name),
            [kind, name] if !kind.is_empty() && !name.is_empty() => (Some(long_name(kind)), name),
            _ => bail!("name one workload or pod, as in deploy/shop, and not {:?}", words.join(" ")),
        };
        Ok(Some(Self { kind, name: name.into() }))
    }

    /// Whether it names this object. Any kind may be written in the plural.
    pub fn is(&self, kind: &str, name: &str) -> bool {
        let is_kind =
            |own: &String| own.strip_prefix(&kind.to_lowercase()).is_some_and(|rest| ["", "s", "es"].contains(&rest));
        self.name.eq_ignore_ascii_case(name) && self.kind.as_ref().is_none_or(is_kind)
    }
}

/// Drops the API group of `deployments.apps`, which tells only Knative's service from the core one.
fn long_name(written: &str) -> String {
    let (kind, group) = written.split_once('.').unwrap_or((written, ""));
    if kind.starts_with("service") && group.ends_with("serving.knative.dev") {
        return "ksvc".into();
    }
    SHORT_NAMES.iter().find(|(short, _)| *short == kind).map_or(kind, |(_, long)| long).into()
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Some(kind) => write!(f, "{kind}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Option<Target>> {
        Target::parse(&text.split(' ').map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn types_are_spelled_as_for_kubectl() {
        for written in ["deploy/shop", "Deployment/shop", "deployments.v1.apps/shop", "deploy shop", "shop"] {
            let target = parse(written).unwrap().unwrap();
            assert!(target.is("Deployment", "shop"), "{written}");
            assert!(!target.is("Deployment", "shop-2"), "{written}");
            assert_eq!(target.is("job", "shop"), written == "shop");
        }
        assert!(parse("services.serving.knative.dev/shop").unwrap().unwrap().is("ksvc", "shop"));
        assert!(parse("elasticsearches/logs").unwrap().unwrap().is("Elasticsearch", "logs"));
    }

    #[test]
    fn anything_else_is_refused() {
        for written in ["", "deploy/", "/shop", "deploy/shop job/report", "a/b/c"] {
            assert!(parse(written).is_err(), "{written}");
        }
    }
}
