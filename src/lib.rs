//! crashtail says why a Kubernetes workload is crashing.
//!
//! Data flows one way: [`cluster`] and [`logs`] read, [`matcher`] and [`tracker`] judge, [`export`] publishes.
//! [`examiner`] gathers the evidence on one death, and [`agent`] wires it all together.

pub mod agent;
mod allowance;
pub mod cli;
pub mod cluster;
pub mod config;
pub mod examiner;
pub mod export;
pub mod logs;
pub mod matcher;
pub mod model;
pub mod tracker;
