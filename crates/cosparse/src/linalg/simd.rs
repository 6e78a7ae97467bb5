//! The one place that chooses an instruction set.
//!
//! `COSPARSE_SIMD` caps it at `avx512`, `avx2` or `scalar`, so that one machine can test the
//! rounding of several. faer's matrix products and rustfft's transforms choose for themselves.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use pulp::Arch;

const UNREAD: u8 = 0;
const SCALAR: u8 = 1;
const AVX2: u8 = 2;
const UNCAPPED: u8 = 3;

/// No lock guards it, since in a forked child the holder may be gone.
static CAP: AtomicU8 = AtomicU8::new(UNREAD);

/// The widest instruction set that this processor has, within the cap.
#[inline]
pub fn arch() -> Arch {
    let cap = match CAP.load(Relaxed) {
        UNREAD => read_cap(),
        cap => cap,
    };
    match Arch::new() {
        _ if cap == SCALAR => Arch::Scalar,
        #[cfg(target_arch = "x86_64")]
        Arch::V4(wide) if cap == AVX2 => Arch::V3(*wide),
        widest => widest,
    }
}

/// AVX2, if [`arch`] includes it.
#[cfg(target_arch = "x86_64")]
#[inline]
pub fn avx2() -> Option<pulp::x86::V3> {
    match arch() {
        Arch::V4(wide) => Some(*wide),
        Arch::V3(simd) => Some(simd),
        _ => None,
    }
}

#[cold]
fn read_cap() -> u8 {
    let cap = match std::env::var("COSPARSE_SIMD").as_deref() {
        Ok("scalar") => SCALAR,
        Ok("avx2") => AVX2,
        _ => UNCAPPED,
    };
    CAP.store(cap, Relaxed);
    cap
}

/// Runs `work` compiled for [`arch`].
///
/// Only inlined code gains, so mark the closure and what it calls `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    arch().dispatch(work)
}

/// Hints that a value will soon be read.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it changes no memory.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(value).cast());
    }
    _ = value;
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `scripts/test` runs the unit tests under each cap.
    #[test]
    fn the_cap_holds() {
        match std::env::var("COSPARSE_SIMD").as_deref() {
            Ok("scalar") => assert!(matches!(arch(), Arch::Scalar)),
            #[cfg(target_arch = "x86_64")]
            Ok("avx2") => assert!(!matches!(arch(), Arch::V4(_))),
            _ => {}
        }
    }
}
