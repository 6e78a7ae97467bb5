//! Models as denoisers, and inverse problems on images and signals.
