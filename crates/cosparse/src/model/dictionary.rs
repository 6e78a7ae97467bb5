//! The synthesis model: a signal is a sum of a few atoms.

use std::fmt;
use std::sync::Arc;

use super::{Archive, Coder, Codes, Coding, Patterns, Prepared, Signals, Stored};
use crate::error::ensure_nonnegative;
use crate::{Monitor, Result};

/// Atoms, of which a few make up each signal.
///
/// ```
/// use cosparse::model::{Coding, Dictionary, Grid, Patterns, Signals};
/// use cosparse::Unwatched;
///
/// let dictionary = Dictionary::new(Patterns::new(vec![1.0, 0.0, 0.0, 1.0, 0.6, 0.8], 2, None)?);
/// let signals = Signals::rows(Grid::new(&[3.0f64, 4.0][..], &[1, 2]))?;
/// let coding = Coding::Greedy { sparsity: Some(1), epsilon: None };
/// let codes = dictionary.encode(&signals, coding, &Unwatched)?;
/// assert_eq!(codes.atoms, [2]);
/// assert!((codes.values[0] - 5.0).abs() < 1e-12);
/// # Ok::<(), cosparse::Error>(())
/// ```
#[derive(Clone)]
pub struct Dictionary {
    atoms: Patterns,
    lam: Option<f64>,
    nonnegative: bool,
    prepared: Arc<Prepared>,
}

impl PartialEq for Dictionary {
    fn eq(&self, other: &Self) -> bool {
        (&self.atoms, self.lam, self.nonnegative) == (&other.atoms, other.lam, other.nonnegative)
    }
}

impl fmt::Debug for Dictionary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Dictionary");
        fields.field("atoms", &self.atoms).field("lam", &self.lam);
        fields.finish_non_exhaustive()
    }
}

impl Dictionary {
    /// A dictionary of these atoms, which may have any norms.
    pub fn new(atoms: Patterns) -> Self {
        Self {
            atoms,
            lam: None,
            nonnegative: false,
            prepared: Arc::default(),
        }
    }

    /// Records the penalty with which it was learned.
    pub fn with_lam(self, lam: f64) -> Result<Self> {
        ensure_nonnegative("lam", lam)?;
        let lam = Some(lam);
        Ok(Self { lam, ..self })
    }

    /// Chooses whether its codes must not be negative, in either [`Coding`].
    pub fn with_nonnegative(self, nonnegative: bool) -> Self {
        Self {
            nonnegative,
            ..self
        }
    }

    /// Whether its codes must not be negative.
    pub fn is_nonnegative(&self) -> bool {
        self.nonnegative
    }

    /// The atoms.
    pub fn atoms(&self) -> &Patterns {
        &self.atoms
    }

    /// The penalty with which it was learned, in the units of those signals.
    pub fn lam(&self) -> Option<f64> {
        self.lam
    }

    /// Each signal's sparse coefficients. The dictionary keeps its Gram matrix for later calls.
    ///
    /// A signal that has lost its mean and has missing samples is fitted up to a constant, since
    /// its true mean is unknown.
    pub fn encode(
        &self,
        signals: &Signals,
        coding: Coding,
        monitor: &dyn Monitor,
    ) -> Result<Codes> {
        self.atoms.ensure_fits(signals)?;
        let (count, is_single) = (signals.count(), signals.is_single());
        let mut coder = Coder::new(&self.atoms, &self.prepared, coding, count, is_single)?;
        coder.nonnegative = self.nonnegative;
        coder.encode(signals, monitor)
    }
}

impl Stored for Dictionary {
    const KIND: &str = "dictionary";

    fn store(&self, archive: &mut Archive) {
        self.atoms.store("atoms", archive);
        if let Some(lam) = self.lam {
            archive.put("lam", &[], &[lam]);
        }
        if self.nonnegative {
            archive.put("nonnegative", &[], &[1.0]);
        }
    }

    fn restore(archive: &Archive) -> Result<Self> {
        let dictionary = Self::new(Patterns::restore("atoms", archive)?)
            .with_nonnegative(archive.has("nonnegative"));
        match archive.has("lam") {
            true => dictionary.with_lam(archive.get("lam", 0)?.1[0]),
            false => Ok(dictionary),
        }
    }
}
