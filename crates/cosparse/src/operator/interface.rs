//! The trait that every linear map implements.

use std::borrow::Cow;
use std::fmt;

use super::{Gradient, Stopping, normal};
use crate::error::ensure;
use crate::linalg::vector::{cast, dot, norm, scale};
use crate::linalg::{MatRef, Scalar, c64, random};
use crate::{Error, Result};

/// A linear map between arrays, which are stored flat in row-major order.
///
/// Four methods are required. The rest are capabilities, which let a decoder choose a faster or an
/// exact algorithm.
///
/// ```
/// use cosparse::decode::{Options, basis_pursuit};
/// use cosparse::{Error, Operator, Result};
///
/// /// The sum of two numbers, with an adjoint that is right only if `gain` is one.
/// struct Total {
///     gain: f64,
/// }
///
/// impl Operator<f64> for Total {
///     fn input_shape(&self) -> &[usize] {
///         &[2]
///     }
///     fn output_shape(&self) -> &[usize] {
///         &[1]
///     }
///     fn apply(&self, x: &[f64], out: &mut [f64]) -> Result<()> {
///         out[0] = x[0] + x[1];
///         Ok(())
///     }
///     fn adjoint(&self, y: &[f64], out: &mut [f64]) -> Result<()> {
///         out.fill(self.gain * y[0]);
///         Ok(())
///     }
/// }
///
/// let found = basis_pursuit(&Total { gain: 1.0 }, &[3.0], &Options::default())?;
/// assert!((found.objective - 3.0).abs() < 1e-3);
/// let wrong = basis_pursuit(&Total { gain: 2.0 }, &[3.0], &Options::default());
/// assert!(matches!(wrong, Err(Error::WrongAdjoint { .. })));
/// # Ok::<(), Error>(())
/// ```
pub trait Operator<T: Scalar>: Send + Sync {
    /// The shape of a signal.
    fn input_shape(&self) -> &[usize];
    /// The shape of its measurements.
    fn output_shape(&self) -> &[usize];
    /// `out = A x`. The slices have `cols()` and `rows()` entries.
    fn apply(&self, x: &[T], out: &mut [T]) -> Result<()>;
    /// `out = Aᴴ y`. The slices have `rows()` and `cols()` entries.
    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()>;

    /// `out = A x` for a real `x`, which a complex operator may do in half the time.
    fn apply_to_real(&self, x: &[T::Real], out: &mut [T]) -> Result<()> {
        self.apply(&cast(x), out)
    }

    /// `out = Aᴴ A x`. Both slices have `cols()` entries.
    fn normal(&self, x: &[T], out: &mut [T]) -> Result<()> {
        let mut image = vec![T::zero(); self.rows()];
        self.apply(x, &mut image)?;
        self.adjoint(&image, out)
    }

    /// Moves `x` to the solution of `(Aᴴ W A + damping I) x = b`, and says whether it met the tolerance.
    /// `W` is diagonal, with the `weights` of the measurements, which are at most about 1; or `I`.
    ///
    /// By default it runs conjugate gradients from the `x` given. If
    /// cancelled it fails, and leaves the latest iterate in `x`.
    fn solve_normal(
        &self,
        weights: Option<&[T::Real]>,
        damping: f64,
        b: &[T],
        x: &mut [T],
        stopping: Stopping,
    ) -> Result<bool> {
        let Some(weights) = weights else {
            return normal::solve(
                &mut |x, out| self.normal(x, out),
                None,
                damping,
                (b, x),
                stopping,
            );
        };
        let mut image = vec![T::zero(); self.rows()];
        let weighted = &mut |x: &[T], out: &mut [T]| {
            self.apply(x, &mut image)?;
            (image.iter_mut().zip(weights)).for_each(|(y, &weight)| *y = y.scaled(weight));
            self.adjoint(&image, out)
        };
        normal::solve(weighted, None, damping, (b, x), stopping)
    }

    /// M, the number of measurements.
    fn rows(&self) -> usize {
        self.output_shape().iter().product()
    }

    /// N, the number of unknowns.
    fn cols(&self) -> usize {
        self.input_shape().iter().product()
    }

    /// Finds faults that would spoil a solve; decoders call it first.
    ///
    /// By default it tests on random vectors that `adjoint` matches `apply`.
    fn check(&self) -> Result<()> {
        check_adjoint(self)
    }

    /// The entries, if they are stored with contiguous columns or rows.
    fn matrix(&self) -> Option<MatRef<'_, T>> {
        None
    }

    /// The entries, if they are stored as a sparse matrix.
    fn sparse_columns(&self) -> Option<SparseColumns<'_, T>> {
        None
    }

    /// Whether `A Aᴴ = I`.
    fn has_orthonormal_rows(&self) -> bool {
        false
    }

    /// Whether `Aᴴ A = I`.
    fn has_orthonormal_columns(&self) -> bool {
        false
    }

    /// An upper bound on the largest singular value, if one is known.
    fn norm_bound(&self) -> Option<f64> {
        (self.has_orthonormal_rows() || self.has_orthonormal_columns()).then_some(1.0)
    }

    /// For a multiscale transform, the band of each output; band 0 is the coarsest.
    fn bands(&self) -> Option<Vec<u32>> {
        None
    }

    /// `Aᴴ A`, or a close upper bound on it, if that is diagonal in this basis.
    fn gram_spectrum(&self, _basis: Eigenbasis) -> Option<Spectrum> {
        self.has_orthonormal_columns().then(|| Spectrum {
            values: vec![1.0; self.cols()],
            exact: true,
        })
    }

    /// Whether `A = I`, so that solvers can do without its products.
    fn is_identity(&self) -> bool {
        false
    }

    /// This operator, if it is a gradient, which solvers can apply piece by piece in the cache.
    fn as_gradient(&self) -> Option<&Gradient> {
        None
    }

    /// The outputs that are components of vectors, whose lengths an isotropic penalty sums.
    ///
    /// By default, an output with one more leading axis than the input is one such field.
    fn vector_fields(&self) -> Vec<VectorField> {
        match self.output_shape() {
            [components, grid @ ..] if grid == self.input_shape() => vec![VectorField {
                start: 0,
                components: *components,
                points: self.cols(),
            }],
            _ => Vec::new(),
        }
    }
}

/// So that options which hold an operator can derive `Debug`.
impl<T: Scalar> fmt::Debug for dyn Operator<T> + '_ {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (input, output) = (self.input_shape(), self.output_shape());
        write!(formatter, "Operator({input:?} -> {output:?})")
    }
}

impl<T: Scalar> dyn Operator<T> + '_ {
    /// `A x`.
    pub(crate) fn image<'x>(&self, x: &'x [T]) -> Result<Cow<'x, [T]>> {
        if self.is_identity() {
            return Ok(Cow::Borrowed(x));
        }
        let mut out = vec![T::zero(); self.rows()];
        self.apply(x, &mut out).map(|()| Cow::Owned(out))
    }

    /// `Aᴴ y`.
    pub(crate) fn adjoint_image<'y>(&self, y: &'y [T]) -> Result<Cow<'y, [T]>> {
        if self.is_identity() {
            return Ok(Cow::Borrowed(y));
        }
        let mut out = vec![T::zero(); self.cols()];
        self.adjoint(y, &mut out).map(|()| Cow::Owned(out))
    }
}

/// An orthonormal basis, over every axis of an operator's input, that may diagonalise it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Eigenbasis {
    /// The discrete Fourier transform, with the zero frequency first.
    Fourier,
    /// The transform of [`Dct`](super::Dct).
    Cosine,
}

/// The matrix `Wᴴ diag(values) W`, for the transform `W` to an [`Eigenbasis`].
#[derive(Clone, Debug)]
pub struct Spectrum {
    /// One eigenvalue for each basis vector.
    pub values: Vec<f64>,
    /// Whether the matrix equals `Aᴴ A`. If not, it exceeds it by a positive semidefinite one.
    pub exact: bool,
}

/// A run of outputs that holds a vector for each point, one whole component after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VectorField {
    /// The first output of the run.
    pub start: usize,
    /// The length of each vector.
    pub components: usize,
    /// The number of vectors.
    pub points: usize,
}

/// The methods of an operator that is right by construction and stores its shapes in these fields.
macro_rules! built_in {
    ($input:ident => $output:ident) => {
        fn input_shape(&self) -> &[usize] {
            &self.$input
        }

        fn output_shape(&self) -> &[usize] {
            &self.$output
        }

        fn check(&self) -> $crate::Result<()> {
            Ok(())
        }
    };
    (unitary $shape:ident) => {
        built_in!($shape => $shape);

        fn has_orthonormal_rows(&self) -> bool {
            true
        }

        fn has_orthonormal_columns(&self) -> bool {
            true
        }
    };
}
pub(super) use built_in;

/// A matrix in compressed sparse column form, with each entry stored once.
#[derive(Clone, Copy, Debug)]
pub struct SparseColumns<'a, T> {
    /// Column `j` occupies `starts[j]..starts[j + 1]` of the other two slices.
    pub starts: &'a [usize],
    /// The row of each entry.
    pub rows: &'a [u32],
    /// The value of each entry.
    pub values: &'a [T],
}

impl<'a, T> SparseColumns<'a, T> {
    /// The rows and values of column `j`.
    #[inline]
    pub fn column(&self, j: usize) -> (&'a [u32], &'a [T]) {
        let range = self.starts[j]..self.starts[j + 1];
        (&self.rows[range.clone()], &self.values[range])
    }
}

/// Compares `⟨A u, v⟩` with `⟨u, Aᴴ v⟩`.
fn check_adjoint<T: Scalar>(a: &(impl Operator<T> + ?Sized)) -> Result<()> {
    let mut generator = random::generator(0);
    let (mut image, mut back) = (vec![T::zero(); a.rows()], vec![T::zero(); a.cols()]);
    for _ in 0..2 {
        let u = random::gaussian::<T>(&mut generator, a.cols());
        let v = random::gaussian::<T>(&mut generator, a.rows());
        a.apply(&u, &mut image)?;
        a.adjoint(&v, &mut back)?;
        // Against a unit Gaussian vector, a product is about as large as the other factor's norm.
        let typical = norm(&image) + norm(&back);
        ensure!(typical.is_finite(), "the operator returned NaN or infinity");
        if typical == 0.0 {
            continue;
        }
        scale(&mut image, 1.0 / typical);
        scale(&mut back, 1.0 / typical);
        let mismatch = (dot(&image, &v) - dot(&u, &back)).cast::<c64>().norm();
        // Loose enough for an operator that works in single precision inside.
        if mismatch > 1e-4 {
            return Err(Error::WrongAdjoint { mismatch });
        }
    }
    Ok(())
}
