//! The commands, a file each: its description, its arguments and its reply.
#![forbid(unsafe_code)]

pub mod flush;
pub mod info;
pub mod marks;
pub mod next;
#[cfg(debug_assertions)]
pub mod panic;
pub mod peek;
pub mod reset;
pub mod scan;
pub mod seed;
pub mod skip;
