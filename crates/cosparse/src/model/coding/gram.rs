//! The atoms' inner products as one signal sees them: on its known samples only.

use pulp::Simd;

use super::atoms::Atoms;
use super::blocks::Aligned;
use crate::Real;
use crate::model::{Signals, restrict};

pub(super) struct Gram<'a, R> {
    pub atoms: &'a Atoms<R>,
    /// Which samples the signal lacks; read only if `is_masked`.
    missing: Vec<bool>,
    is_masked: bool,
    /// Whether masked atoms lose their means, as the signal has.
    removes_means: bool,
    seen: Vec<f64>,
    terms: Vec<(usize, R)>,
    line: Aligned<R>,
}

impl<'a, R: Real> Gram<'a, R> {
    pub fn new(atoms: &'a Atoms<R>) -> Self {
        Self {
            atoms,
            missing: vec![false; atoms.signal_len],
            is_masked: false,
            removes_means: false,
            seen: Vec::new(),
            terms: Vec::new(),
            line: Aligned::new(atoms.width),
        }
    }

    /// Turns to another signal.
    #[inline(always)]
    pub fn look_from(&mut self, signals: &Signals, index: usize) {
        self.is_masked = signals.has_missing() && signals.read_missing(index, &mut self.missing);
        self.removes_means = signals.removes_means();
    }

    /// The sum of these multiples of atoms: zero where the signal is missing, and centred if it is.
    #[inline(never)]
    pub fn synthesise(&mut self, multiples: &[(usize, R)]) -> &[f64] {
        self.seen.clear();
        self.seen.resize(self.atoms.signal_len, 0.0);
        for &(atom, value) in multiples {
            for (sum, &entry) in self.seen.iter_mut().zip(self.atoms.unit(atom)) {
                *sum += (value * entry).real_f64();
            }
        }
        if self.is_masked {
            restrict(&mut self.seen, &self.missing, self.removes_means);
        }
        &self.seen
    }

    /// One atom's inner products with all of them.
    #[inline(always)]
    pub fn line<S: Simd>(&mut self, simd: S, atom: usize) -> &[R] {
        let atoms = self.atoms;
        if let (Some(line), false) = (atoms.stored_line(atom), self.is_masked) {
            return line;
        }
        self.synthesise(&[(atom, R::of(1.0))]);
        keep_nonzero(&mut self.terms, self.seen.iter().map(|&value| R::of(value)));
        atoms.combine::<S, false>(simd, &self.terms, &mut self.line);
        &self.line
    }

    /// Each atom's squared norm.
    #[inline(always)]
    pub fn diagonal<S: Simd>(&mut self, simd: S, out: &mut [R]) {
        if !self.is_masked {
            let one = R::splat(simd, R::of(1.0));
            return R::registers_mut::<S>(out).0.fill(one);
        }
        let known = self.missing.iter();
        let known = known.map(|&missing| R::of(f64::from(u8::from(!missing))));
        keep_nonzero(&mut self.terms, known);
        self.atoms.combine::<S, true>(simd, &self.terms, out);
        if self.removes_means {
            (self.atoms).combine::<S, false>(simd, &self.terms, &mut self.line);
            let share = R::of(1.0 / self.terms.len().max(1) as f64);
            for (square, &sum) in out.iter_mut().zip(self.line.iter()) {
                *square -= share * sum * sum;
            }
        }
    }
}

/// Lists the values that are not zero, with no branch for a random mask to defeat.
#[inline(always)]
fn keep_nonzero<R: Real>(terms: &mut Vec<(usize, R)>, values: impl ExactSizeIterator<Item = R>) {
    terms.resize(values.len(), (0, R::of(0.0)));
    let mut kept = 0;
    for term in values.enumerate() {
        terms[kept] = term;
        kept += usize::from(term.1 != R::of(0.0));
    }
    terms.truncate(kept);
}
