//! Cosparse recovery: decoders that penalise `Ω x`.
