//! `compat`: the configs of tap-spreadsheets-anywhere and its fork.

pub mod fork;
