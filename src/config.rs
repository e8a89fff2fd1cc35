//! The configuration file, shared by every command.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;

use crate::matcher::UserRules;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    pub rules: UserRules,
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
