//! Inner products of the atoms, scaled to unit norm: stored, or computed when they are needed.

use std::sync::OnceLock;

use pulp::Simd;

use super::kernels::{Aligned, PADDING, combine};
use crate::linalg::matrix::multiply;
use crate::linalg::{MatMut, MatRef};
use crate::model::{Patterns, normalize, restrict};

/// The most atoms whose Gram matrix is stored: 128 MiB.
const MOST_STORED: usize = 4096;

/// Unit atoms, laid out for passes over all of them.
pub(super) struct Atoms {
    pub count: usize,
    pub signal_len: usize,
    /// The length of a line that has an entry for each atom.
    pub width: usize,
    /// One over each atom's first norm; 0 for a zero atom, and in the padding.
    pub inverse_norms: Vec<f64>,
    /// The atoms, one after another.
    units: Vec<f64>,
    /// A line for each sample.
    by_sample: Aligned,
    /// The same, squared.
    squares: OnceLock<Aligned>,
    /// A line for each atom.
    gram: Option<Aligned>,
    pub zeros: Aligned,
}

impl Atoms {
    pub fn new(atoms: &Patterns, store_gram: bool) -> Self {
        let (count, signal_len) = (atoms.count(), atoms.signal_len());
        let width = count.next_multiple_of(PADDING);
        let mut units = atoms.values().to_vec();
        let mut inverse_norms = vec![0.0; width];
        let mut by_sample = Aligned::new(signal_len * width);
        for (atom, unit) in units.chunks_exact_mut(signal_len).enumerate() {
            let norm = normalize(unit);
            inverse_norms[atom] = if norm.is_normal() { norm.recip() } else { 0.0 };
            for (line, &value) in by_sample.chunks_exact_mut(width).zip(&*unit) {
                line[atom] = value;
            }
        }
        let mut atoms = Self {
            count,
            signal_len,
            width,
            inverse_norms,
            units,
            by_sample,
            squares: OnceLock::new(),
            gram: None,
            zeros: Aligned::new(width),
        };
        if store_gram && count <= MOST_STORED {
            let mut gram = Aligned::new(count * width);
            atoms.correlate(&atoms.units, &mut gram);
            atoms.gram = Some(gram);
        }
        atoms
    }

    pub fn unit(&self, atom: usize) -> &[f64] {
        &self.units[atom * self.signal_len..][..self.signal_len]
    }

    /// Writes a line of inner products for each signal.
    pub fn correlate(&self, signals: &[f64], lines: &mut [f64]) {
        let count = signals.len() / self.signal_len;
        multiply(
            MatMut::from_column_major_slice_mut(
                &mut lines[..count * self.width],
                self.width,
                count,
            ),
            MatRef::from_column_major_slice(&self.by_sample, self.width, self.signal_len),
            MatRef::from_column_major_slice(signals, self.signal_len, count),
        );
    }

    fn squares(&self) -> &[f64] {
        self.squares.get_or_init(|| {
            let mut squares = Aligned::new(self.by_sample.len());
            for (square, value) in squares.iter_mut().zip(self.by_sample.iter()) {
                *square = value * value;
            }
            squares
        })
    }
}

/// The atoms as one signal sees them: on its known samples only.
pub(super) struct Gram<'a> {
    pub atoms: &'a Atoms,
    /// Which samples the signal lacks; read only if `is_masked`.
    pub missing: Vec<bool>,
    pub is_masked: bool,
    /// Whether masked atoms lose their means, as the signal has.
    removes_means: bool,
    seen: Vec<f64>,
    terms: Vec<(usize, f64)>,
    line: Aligned,
}

impl<'a> Gram<'a> {
    pub fn new(atoms: &'a Atoms, removes_means: bool) -> Self {
        Self {
            atoms,
            missing: vec![false; atoms.signal_len],
            is_masked: false,
            removes_means,
            seen: vec![0.0; atoms.signal_len],
            terms: Vec::new(),
            line: Aligned::new(atoms.width),
        }
    }

    /// Zeroes the missing samples of a sum of atoms, and centres it if the signal is centred.
    pub fn restrict(&self, samples: &mut [f64]) {
        if self.is_masked {
            restrict(samples, &self.missing, self.removes_means);
        }
    }

    /// One atom's inner products with all of them.
    #[inline(always)]
    pub fn line<S: Simd>(&mut self, simd: S, atom: usize) -> &[f64] {
        let atoms = self.atoms;
        if let (Some(gram), false) = (&atoms.gram, self.is_masked) {
            return &gram[atom * atoms.width..][..atoms.width];
        }
        let mut seen = std::mem::take(&mut self.seen);
        seen.copy_from_slice(atoms.unit(atom));
        self.restrict(&mut seen);
        self.terms.clear();
        let terms = seen.iter().copied().enumerate();
        self.terms.extend(terms.filter(|&(_, value)| value != 0.0));
        self.seen = seen;
        let start = (0.0, &*atoms.zeros);
        combine(simd, &mut self.line, start, &atoms.by_sample, &self.terms);
        &self.line
    }

    /// Each atom's squared norm.
    #[inline(always)]
    pub fn diagonal<S: Simd>(&mut self, simd: S, out: &mut [f64]) {
        if !self.is_masked {
            return out.fill(1.0);
        }
        let (atoms, missing) = (self.atoms, &self.missing);
        self.terms.clear();
        let known = (0..missing.len()).filter(|&sample| !missing[sample]);
        self.terms.extend(known.map(|sample| (sample, 1.0)));
        let start = (0.0, &*atoms.zeros);
        combine(simd, out, start, atoms.squares(), &self.terms);
        if self.removes_means {
            combine(simd, &mut self.line, start, &atoms.by_sample, &self.terms);
            let share = 1.0 / self.terms.len().max(1) as f64;
            for (square, sum) in out.iter_mut().zip(self.line.iter()) {
                *square -= share * sum * sum;
            }
        }
    }
}
