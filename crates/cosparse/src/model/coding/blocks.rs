//! Lines of one number for each atom. They are whole, aligned blocks, so no pass has a tail.

use std::ops::{Deref, DerefMut};

use pulp::{Arch, Simd};

use crate::Real;
use crate::linalg::simd::arch;

/// The registers in a block.
pub(super) const WAYS: usize = 4;

/// The instructions for lines of `len` numbers: the widest, unless a block would be half padding.
pub(super) fn instructions<R: Real>(len: usize) -> Arch {
    #[cfg(target_arch = "x86_64")]
    if let Some(narrow) = crate::linalg::simd::avx2()
        && len <= block_len::<R, pulp::x86::V3>()
    {
        return Arch::V3(narrow);
    }
    _ = len;
    arch()
}

/// The numbers in a block.
pub(super) const fn block_len<R: Real, S: Simd>() -> usize {
    WAYS * size_of::<R::Register<S>>() / size_of::<R>()
}

#[inline(always)]
pub(super) fn blocks<R: Real, S: Simd>(line: &[R]) -> &[[R::Register<S>; WAYS]] {
    R::registers::<S>(line).0.as_chunks().0
}

#[inline(always)]
pub(super) fn blocks_mut<R: Real, S: Simd>(line: &mut [R]) -> &mut [[R::Register<S>; WAYS]] {
    R::registers_mut::<S>(line).0.as_chunks_mut().0
}

/// `sum += weight block`.
#[inline(always)]
pub(super) fn add_block<R: Real, S: Simd>(
    simd: S,
    sum: &mut [R::Register<S>; WAYS],
    weight: R,
    block: &[R::Register<S>; WAYS],
) {
    let weight = R::splat(simd, weight);
    for way in 0..WAYS {
        sum[way] = R::fused(simd, weight, block[way], sum[way]);
    }
}

/// Zeros, from the start of a cache line.
pub(super) struct Aligned<R> {
    memory: Vec<R>,
    start: usize,
}

impl<R: Real> Aligned<R> {
    pub fn new(len: usize) -> Self {
        let slack = 64 / size_of::<R>();
        let mut memory = vec![R::of(0.0); len + slack];
        let start = memory.as_ptr().align_offset(64).min(slack);
        memory.truncate(start + len);
        Self { memory, start }
    }
}

impl<R> Deref for Aligned<R> {
    type Target = [R];
    #[inline(always)]
    fn deref(&self) -> &[R] {
        &self.memory[self.start..]
    }
}

impl<R> DerefMut for Aligned<R> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [R] {
        &mut self.memory[self.start..]
    }
}
