//! The `cosparse` executable.

fn main() {}
