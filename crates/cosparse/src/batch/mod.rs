//! One operator and many right-hand sides, which share the work that depends on the operator alone.
//!
//! ```
//! use cosparse::batch::{Decoder, decode};
//! use cosparse::{decode::Options, operator::Dense};
//!
//! let a = Dense::row_major(2, 2, [1.0, 0.0, 0.0, 1.0])?;
//! let y = [3.0, 0.5, -2.0, 4.0]; // two problems, one after the other
//! let found = decode::<f64>(&a, &y, &[Decoder::Lasso(1.0); 2], &Options::default())?;
//! assert!((found[0].x[0] - 2.0).abs() < 1e-6 && (found[1].x[1] - 3.0).abs() < 1e-6);
//! # Ok::<(), cosparse::Error>(())
//! ```

mod decoders;
mod products;

pub use crate::decode::batch::each;
pub use crate::decode::decoder::Decoder;
pub use decoders::{Path, decode, lasso_paths};
pub use products::{adjoint, apply, apply_to_real};
