//! One review, from its body to a decision: read it, fetch what it needs, decide.

pub mod decision;
pub mod fetch;
#[cfg(test)]
mod growth;
pub mod offline;
pub mod question;
pub mod record;
pub mod reviewer;
