//! Training a cascade to denoise.
