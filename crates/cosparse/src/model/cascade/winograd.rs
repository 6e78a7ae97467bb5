//! The small changes of basis that turn a 3x3 convolution into 36 matrix products.
//!
//! Winograd's F(4x4, 3x3), as in Lavin and Gray, "Fast algorithms for convolutional neural
//! networks" (2016): a 4x4 tile of the output is `Aᵀ[(G w Gᵀ) ∘ (Bᵀ x B)]A`, which takes a quarter
//! of the multiplications. Each `M · Mᵀ` below acts on whole channel vectors at once.

use crate::linalg::simd::arch;
use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

/// The side of an output tile.
pub(crate) const TILE: usize = 4;
/// The entries of a transformed tile.
pub(crate) const POINTS: usize = 36;

/// A matrix known at compile time, so that its zeros and ones cost nothing.
pub(crate) trait Basis<const OUT: usize, const IN: usize> {
    const MATRIX: [[f32; IN]; OUT];
}

/// `Bᵀ`, for 6x6 tiles of the input.
pub(crate) struct Input;
/// `G`, for 3x3 filters.
pub(crate) struct Filter;
/// `Aᵀ`, back to 4x4 tiles of the output.
pub(crate) struct Output;
/// The transpose of a basis, through which gradients flow.
pub(crate) struct Adjoint<B>(PhantomData<B>);

impl Basis<6, 6> for Input {
    const MATRIX: [[f32; 6]; 6] = [
        [4.0, 0.0, -5.0, 0.0, 1.0, 0.0],
        [0.0, -4.0, -4.0, 1.0, 1.0, 0.0],
        [0.0, 4.0, -4.0, -1.0, 1.0, 0.0],
        [0.0, -2.0, -1.0, 2.0, 1.0, 0.0],
        [0.0, 2.0, -1.0, -2.0, 1.0, 0.0],
        [0.0, 4.0, 0.0, -5.0, 0.0, 1.0],
    ];
}

impl Basis<6, 3> for Filter {
    const MATRIX: [[f32; 3]; 6] = [
        [0.25, 0.0, 0.0],
        [-1.0 / 6.0, -1.0 / 6.0, -1.0 / 6.0],
        [-1.0 / 6.0, 1.0 / 6.0, -1.0 / 6.0],
        [1.0 / 24.0, 1.0 / 12.0, 1.0 / 6.0],
        [1.0 / 24.0, -1.0 / 12.0, 1.0 / 6.0],
        [0.0, 0.0, 1.0],
    ];
}

impl Basis<4, 6> for Output {
    const MATRIX: [[f32; 6]; 4] = [
        [1.0, 1.0, 1.0, 1.0, 1.0, 0.0],
        [0.0, 1.0, -1.0, 2.0, -2.0, 0.0],
        [0.0, 1.0, 1.0, 4.0, 4.0, 0.0],
        [0.0, 1.0, -1.0, 8.0, -8.0, 1.0],
    ];
}

impl<const OUT: usize, const IN: usize, B: Basis<IN, OUT>> Basis<OUT, IN> for Adjoint<B> {
    const MATRIX: [[f32; IN]; OUT] = {
        let mut matrix = [[0.0; IN]; OUT];
        let mut entry = 0;
        while entry < OUT * IN {
            matrix[entry / IN][entry % IN] = B::MATRIX[entry % IN][entry / IN];
            entry += 1;
        }
        matrix
    };
}

/// Writes `M X Mᵀ`, where each entry of the square `X` is a vector of `len` numbers.
///
/// Entry (i, j) of the result starts at `out[(i * OUT + j) * step]`.
pub(crate) fn change_basis<B: Basis<OUT, IN>, const OUT: usize, const IN: usize>(
    entries: &[[&[f32]; IN]; IN],
    len: usize,
    out: &mut [f32],
    step: usize,
) {
    arch().dispatch(Change::<B, OUT, IN> {
        entries,
        len,
        out,
        step,
        basis: PhantomData,
    });
}

/// The entries of a square that start `step` apart.
pub(crate) fn spaced<const SIDE: usize>(values: &[f32], step: usize) -> [[&[f32]; SIDE]; SIDE] {
    std::array::from_fn(|i| std::array::from_fn(|j| &values[(i * SIDE + j) * step..]))
}

struct Change<'a, B, const OUT: usize, const IN: usize> {
    entries: &'a [[&'a [f32]; IN]; IN],
    len: usize,
    out: &'a mut [f32],
    step: usize,
    basis: PhantomData<B>,
}

impl<B: Basis<OUT, IN>, const OUT: usize, const IN: usize> WithSimd for Change<'_, B, OUT, IN> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self {
            entries,
            len,
            out,
            step,
            ..
        } = self;
        assert!(len.is_multiple_of(S::F32_LANES) && out.len() >= (OUT * OUT - 1) * step + len);
        assert!(
            entries
                .as_flattened()
                .iter()
                .all(|entry| entry.len() >= len)
        );
        let zero = simd.splat_f32s(0.0);
        for at in (0..len).step_by(S::F32_LANES) {
            let mut half = [[zero; IN]; OUT];
            for (i, row) in entries.iter().enumerate() {
                let mut loaded = [zero; IN];
                for (vector, entry) in loaded.iter_mut().zip(row) {
                    // SAFETY: every entry holds `len` numbers, a whole number of vectors.
                    *vector = unsafe { entry.as_ptr().add(at).cast::<S::f32s>().read_unaligned() };
                }
                for (column, vector) in half.iter_mut().zip(multiply::<S, B, OUT, IN>(simd, loaded))
                {
                    column[i] = vector;
                }
            }
            for (j, column) in half.into_iter().enumerate() {
                for (i, vector) in multiply::<S, B, OUT, IN>(simd, column)
                    .into_iter()
                    .enumerate()
                {
                    // SAFETY: `out` reaches the end of the last entry.
                    unsafe {
                        out.as_mut_ptr()
                            .add((i * OUT + j) * step + at)
                            .cast::<S::f32s>()
                            .write_unaligned(vector)
                    };
                }
            }
        }
    }
}

#[inline(always)]
#[allow(clippy::needless_range_loop)] // Plain counted loops are what the compiler unrolls in full.
fn multiply<S: Simd, B: Basis<OUT, IN>, const OUT: usize, const IN: usize>(
    simd: S,
    x: [S::f32s; IN],
) -> [S::f32s; OUT] {
    // Adding to minus zero changes nothing, so the first term compiles to a plain product.
    let mut out = [simd.splat_f32s(-0.0); OUT];
    for i in 0..OUT {
        for j in 0..IN {
            if B::MATRIX[i][j] != 0.0 {
                out[i] = simd.mul_add_e_f32s(simd.splat_f32s(B::MATRIX[i][j]), x[j], out[i]);
            }
        }
    }
    out
}
