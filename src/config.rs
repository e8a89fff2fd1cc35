//! The configuration file, shared by every command.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Deserializer};

use crate::export::series::LABEL_NAMES;
use crate::matcher::UserRules;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    #[serde(deserialize_with = "or_default")]
    pub rules: UserRules,
    #[serde(deserialize_with = "or_default")]
    pub scope: Scope,
    #[serde(deserialize_with = "or_default")]
    pub follow: Follow,
    #[serde(deserialize_with = "or_default")]
    pub metrics: Metrics,
}

impl Config {
    /// Reads and checks the file; with no path, gives the defaults.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else { return Ok(Self::default()) };
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let config: Option<Self> =
            serde_saphyr::from_slice(&bytes).map_err(|error| anyhow!("{}: {error}", path.display()))?;
        Ok(config.unwrap_or_default())
    }
}

/// A section or list whose lines are all commented out is null.
pub(crate) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Scope {
    #[serde(deserialize_with = "or_default")]
    namespaces: Vec<Namespace>,
    #[serde(deserialize_with = "or_default")]
    exclude_namespaces: Vec<Namespace>,
}

impl Scope {
    pub fn includes(&self, namespace: &str) -> bool {
        let listed = |list: &[Namespace]| list.iter().any(|listed| listed.0 == namespace);
        (self.namespaces.is_empty() || listed(&self.namespaces)) && !listed(&self.exclude_namespaces)
    }
}

/// Checked, because a pattern such as `prod-*` would silently match nothing.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct Namespace(String);

impl TryFrom<String> for Namespace {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let valid = !name.is_empty() && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
        if valid { Ok(Self(name)) } else { Err(format!("{name:?} is not the name of a namespace")) }
    }
}

/// The budget for following through the API, for one node.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Follow {
    pub enabled: bool,
    pub max_streams: Option<NonZeroUsize>,
    pub lines_per_second: NonZeroU32,
    pub bytes_per_second: NonZeroU32,
    pub opens_per_second: NonZeroU32,
}

impl Default for Follow {
    fn default() -> Self {
        Self {
            enabled: true,
            max_streams: None,
            lines_per_second: const { NonZeroU32::new(2000).unwrap() },
            bytes_per_second: const { NonZeroU32::new(1 << 20).unwrap() },
            opens_per_second: const { NonZeroU32::new(5).unwrap() },
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Metrics {
    #[serde(deserialize_with = "distinct")]
    pub pod_labels: Vec<PodLabel>,
    pub summary_label: bool,
    pub max_series: NonZeroUsize,
    pub counter_hold_seconds: u16,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            pod_labels: Vec::new(),
            summary_label: true,
            max_series: const { NonZeroUsize::new(10_000).unwrap() },
            counter_hold_seconds: 90,
        }
    }
}

/// A pod label to copy onto series.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct PodLabel {
    pub key: String,
    /// The key as Prometheus allows it.
    pub name: String,
}

impl TryFrom<String> for PodLabel {
    type Error = String;

    fn try_from(key: String) -> Result<Self, String> {
        let name = key.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let taken = LABEL_NAMES.iter().chain(&["job", "instance", "node", "pod"]).any(|taken| *taken == name);
        if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            Err(format!("the pod label {key:?} must start with a letter"))
        } else if taken {
            Err(format!("the pod label {key:?} would overwrite the series' own {name:?}"))
        } else {
            Ok(Self { key, name })
        }
    }
}

/// Prometheus rejects a whole scrape over one repeated label name.
fn distinct<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PodLabel>, D::Error> {
    let mut labels = or_default::<_, Vec<PodLabel>>(deserializer)?;
    labels.sort_by(|one, other| one.name.cmp(&other.name));
    labels.dedup_by(|one, other| one.key == other.key);
    match labels.array_windows().find(|[one, other]| one.name == other.name) {
        Some([one, other]) => Err(serde::de::Error::custom(format!(
            "the pod labels {:?} and {:?} would both become {:?}",
            one.key, other.key, one.name
        ))),
        None => Ok(labels),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(text: &str) -> Result<Config> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, text)?;
        Config::load(Some(file.path()))
    }

    #[test]
    fn a_file_as_people_save_it_reads_the_same() {
        for text in ["", "# nothing yet\n", "---\n", "scope:\nfollow:\nrules:\n", "scope:\n  namespaces:\n"] {
            assert!(load(text).unwrap().scope.includes("shop"), "{text:?}");
        }
        let windows = load("\u{feff}scope:\r\n  excludeNamespaces: [ci, 2027]\r\n").unwrap().scope;
        assert_eq!(["shop", "ci", "2027"].map(|name| windows.includes(name)), [true, false, false]);
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (text, cause) in [
            ("scope:\n  namespace: [a]", "unknown field `namespace`"),
            ("scope:\n  namespaces: [prod-*]", "not the name of a namespace"),
            ("follow:\n  linesPerSecond: 0", "nonzero"),
            ("metrics:\n  podLabels: [cause]", "would overwrite"),
            ("metrics:\n  podLabels: [a.b, a/b]", "would both become"),
        ] {
            let error = load(text).unwrap_err().to_string();
            assert!(error.contains(cause) && error.contains("line 2"), "{error}");
        }
    }
}
