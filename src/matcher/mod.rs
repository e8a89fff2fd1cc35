//! Turns log bytes into findings.

/// The `rules` section of the configuration file.
#[derive(Debug, Default, serde::Deserialize)]
pub struct UserRules {}
