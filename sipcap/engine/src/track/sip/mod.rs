//! Signalling. `leg` and `attempt` are the records. `transactions` and `attempts` keep them, helped by
//! `linking`, `guessing`, `retries` and `own_legs`; `handling`, `faults` and `rows` read finished ones.

pub mod attempt;
pub mod attempts;
mod bye;
mod errors;
pub mod faults;
mod guessing;
mod handling;
pub mod leg;
mod linking;
mod own_legs;
mod response;
mod retries;
pub mod rows;
#[cfg(test)]
mod tests;
pub mod transactions;
