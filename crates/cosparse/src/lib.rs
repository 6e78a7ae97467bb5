//! Recover signals and images from too few, noisy or incomplete measurements, `y = A x + noise`.
//!
//! Describe the measurements by an [`Operator`], and hand it to [`recover`](recover::recover), which
//! learns the prior and the noise level, or to a decoder in [`decode`] for a stated problem. Arrays
//! are flat slices in row-major order, of any [`Scalar`]. An `Err` means bad input; anything else
//! returns a [`Recovery`], whose [`Status`] says whether to trust it.
//!
//! The main calls are also at the root, where [`Options`] are the decoders'. A matrix is [`Dense`],
//! [`Sparse`], a [`View`] of one of faer, or with the feature `ndarray` one of that crate.
//!
//! ```
//! use cosparse::{Operator, Options, basis_pursuit};
//!
//! let a = cosparse::operator::gaussian::<f64>(30, 100, 0)?;
//! let mut x = vec![0.0; 100];
//! (x[7], x[42], x[80]) = (1.0, -2.0, 0.5);
//! let mut y = vec![0.0; 30];
//! a.apply(&x, &mut y)?;
//!
//! let found = basis_pursuit(&a, &y, &Options::default())?;
//! assert!(found.converged());
//! assert!(found.x.iter().zip(&x).all(|(found, x)| (found - x).abs() < 1e-12));
//! # Ok::<(), cosparse::Error>(())
//! ```

mod error;
mod runtime;

mod linalg;

pub mod operator;

mod holdout;

mod array;

pub mod noise;

pub mod prior;

pub mod model;

pub mod denoiser;

mod solver;

pub mod decode;

pub mod learn;

pub mod restore;

pub mod batch;
pub mod mri;
pub mod recover;

pub mod ct;

#[cfg(test)]
mod testing;

pub use decode::{
    Options, Recovery, basis_pursuit, bpdn, lasso, lasso_constrained, lasso_path, omp,
};
pub use error::{Error, Result};
pub use learn::{learn_analysis_operator, learn_dictionary};
pub use linalg::{MatRef, Real, Scalar, c32, c64};
pub use noise::Loss;
pub use operator::{Dense, Operator, Sparse, View};
pub use recover::{classify, recover, regress};
pub use restore::{deblur, denoise, despike, inpaint};
pub use runtime::{Monitor, Progress, Unwatched, parallel};
pub use solver::Status;
