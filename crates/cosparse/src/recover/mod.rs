//! The main entry point: recovery with nothing to tune.
