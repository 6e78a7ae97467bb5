//! The `cosparse` command.
