//! Compressible priors: distributions, order statistics, decay fits and penalties.
