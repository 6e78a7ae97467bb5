//! Algorithms for the posterior mean.
