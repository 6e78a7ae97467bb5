//! The sparse matrix that coding returns.

use crate::runtime::parallel;

/// A sparse matrix in compressed rows, with a row for each signal and a column for each atom.
#[derive(Clone, Debug, PartialEq)]
pub struct Codes {
    /// Where each signal's entries start, and where the last one's end.
    pub starts: Vec<usize>,
    /// Each entry's atom, rising within a signal.
    pub atoms: Vec<u32>,
    /// Each entry's coefficient.
    pub values: Vec<f64>,
    /// The signals for which `epsilon` was out of reach, or rounding stalled the lasso.
    pub unconverged: Vec<usize>,
}

impl Codes {
    /// The atoms and coefficients of one signal.
    #[inline]
    pub fn of(&self, signal: usize) -> impl Iterator<Item = (usize, f64)> {
        let entries = self.starts[signal]..self.starts[signal + 1];
        let atoms = self.atoms[entries.clone()]
            .iter()
            .map(|&atom| atom as usize);
        atoms.zip(self.values[entries].iter().copied())
    }

    pub(super) fn with_capacity(signals: usize, entries: usize) -> Self {
        let mut starts = Vec::with_capacity(signals + 1);
        starts.push(0);
        Self {
            starts,
            atoms: Vec::with_capacity(entries),
            values: Vec::with_capacity(entries),
            unconverged: Vec::new(),
        }
    }

    /// Takes the unconverged rows from `redone`, which holds just those. `first` is the first signal.
    pub(super) fn mended(self, first: usize, redone: Self) -> Self {
        let count = self.starts.len() - 1;
        let mut whole = Self::with_capacity(count, self.atoms.len() + redone.atoms.len());
        for row in 0..count {
            let entries = match self.unconverged.binary_search(&(first + row)) {
                Ok(rank) => redone.of(rank),
                Err(_) => self.of(row),
            };
            for (atom, value) in entries {
                whole.atoms.push(atom as u32);
                whole.values.push(value);
            }
            whole.starts.push(whole.atoms.len());
        }
        whole.unconverged = redone.unconverged;
        whole
    }

    /// The rows of all the parts. Threads share the copying, since fresh memory is slow to touch.
    pub(super) fn concat(mut parts: Vec<Self>) -> Self {
        if parts.len() == 1 {
            return parts.swap_remove(0);
        }
        let signals: usize = parts.iter().map(|part| part.starts.len() - 1).sum();
        let entries = parts.iter().map(|part| part.atoms.len()).sum();
        let unconverged = parts.iter().flat_map(|part| &part.unconverged);
        let mut whole = Self {
            starts: vec![0; signals + 1],
            atoms: vec![0; entries],
            values: vec![0.0; entries],
            unconverged: unconverged.copied().collect(),
        };
        let mut rest = (
            &mut whole.starts[1..],
            &mut whole.atoms[..],
            &mut whole.values[..],
        );
        let shares = parts.iter().map(|part| {
            let (offset, own) = (entries - rest.1.len(), ..part.atoms.len());
            let ends = rest.0.split_off_mut(..part.starts.len() - 1);
            let places = (ends, rest.1.split_off_mut(own), rest.2.split_off_mut(own));
            (part, offset, places)
        });
        parallel::for_each(8 * (signals + entries), shares, |(part, offset, places)| {
            if let (Some(ends), Some(atoms), Some(values)) = places {
                for (end, own) in ends.iter_mut().zip(&part.starts[1..]) {
                    *end = offset + own;
                }
                atoms.copy_from_slice(&part.atoms);
                values.copy_from_slice(&part.values);
            }
        });
        whole
    }
}
