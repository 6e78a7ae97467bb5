//! Decoders that use a compressible prior.
