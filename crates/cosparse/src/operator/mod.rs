//! Linear maps: how a signal is measured, and the bases in which it is compressible.
//!
//! ```
//! use cosparse::operator::{Adjoint, Fourier, Product, Wavelet};
//! use cosparse::{Operator, c32};
//!
//! // From the wavelet coefficients of an image to every third of its Fourier samples.
//! let shape = [48, 64];
//! let keep: Vec<bool> = (0..48 * 64).map(|i| i % 3 == 0).collect();
//! let samples = Fourier::<c32>::new(&shape, &keep, false)?;
//! let a = Product::new(samples, Adjoint(Wavelet::new(&shape, "db4", None)?))?;
//! assert_eq!((a.rows(), a.cols()), (1024, 3072));
//! assert!(a.has_orthonormal_rows());
//! # Ok::<(), cosparse::Error>(())
//! ```

mod basis;
mod circulant;
mod coils;
mod compose;
mod convolution;
mod dct;
mod dense;
mod diagonal;
mod energies;
pub(crate) mod entries;
mod fourier;
mod gaussian;
mod gradient;
mod hadamard;
mod interface;
pub(crate) mod kernel;
mod mask;
mod norm;
mod normal;
mod nufft;
mod patches;
mod pointer;
mod radon;
mod real_part;
mod repeated;
mod rows;
mod sparse;
mod stack;
mod view;
mod watched;
mod wavelet;

pub use basis::basis;
pub(crate) use basis::check_basis;
pub(crate) use circulant::Circulant;
pub use coils::Sense;
pub(crate) use coils::{Coils, add_products};
pub(crate) use compose::shapes_fit;
pub use compose::{Adjoint, Product, Scaled};
pub use convolution::{Boundary, Convolution};
pub use dct::Dct;
pub use dense::Dense;
pub use diagonal::Diagonal;
pub(crate) use energies::image_energies;
pub use fourier::Fourier;
pub use gaussian::gaussian;
pub use gradient::Gradient;
pub use hadamard::Hadamard;
pub use interface::{Eigenbasis, Operator, SparseColumns, Spectrum, VectorField};
pub use mask::{Identity, Mask};
pub use norm::spectral_norm;
pub use normal::Stopping;
pub use nufft::Nufft;
pub use patches::Patches;
pub use radon::{Geometry, Radon};
pub(crate) use real_part::real_part;
pub(crate) use repeated::Repeated;
pub(crate) use rows::weighted_rows;
pub use sparse::Sparse;
pub use stack::Stack;
pub use view::View;
pub(crate) use watched::Watched;
pub use wavelet::Wavelet;
