//! crashtail says why a Kubernetes workload is crashing.

pub mod cli;
pub mod config;
pub mod matcher;
pub mod model;
pub mod tracker;
