//! Splitting algorithms for analysis penalties.
