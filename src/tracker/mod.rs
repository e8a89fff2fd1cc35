//! Turns findings and exits into crashes, recovered panics and restart loops.

pub mod verdict;
