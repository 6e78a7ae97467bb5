//! The pieces from which the active-set method builds `x`, and its starting sets.

use super::problem::{Goal, Problem};
use crate::Scalar;
use crate::solver::columns::Columns;

/// The most entries in the factor of a sparse matrix's support.
const LARGEST_FACTOR: f64 = (1 << 26) as f64;

/// A unit column with a fixed sign or phase, and its share of `x`.
#[derive(Clone, Copy)]
pub(crate) struct Atom<W> {
    pub index: usize,
    pub phase: W,
    pub amount: f64,
}

impl<W: Scalar<Part = f64>> Atom<W> {
    pub fn new(index: usize, value: W) -> Self {
        let amount = value.modulus();
        let phase = if amount > 0.0 {
            value.scaled(1.0 / amount)
        } else {
            W::one()
        };
        Self {
            index,
            phase,
            amount,
        }
    }

    /// Whether the dense factor of so many columns is affordable.
    pub fn fit(columns: &dyn Columns<W>, count: f64) -> bool {
        columns.sparse_column(0).is_none() || columns.rows() as f64 * count <= LARGEST_FACTOR
    }
}

/// Where the method starts.
#[derive(Default)]
pub(crate) struct Start<W> {
    /// The surest first.
    pub atoms: Vec<Atom<W>>,
    /// Whether to fill a whole basis from them.
    pub whole: bool,
    /// A guess at the direction of the dual point.
    pub dual: Option<Vec<W>>,
}

impl<W: Scalar<Part = f64>> Start<W> {
    /// The atoms of a guess, the largest first, if there is no better start than that.
    ///
    /// Under a constraint, coordinate descent would lose a guess while it looks for the threshold.
    pub fn from_guess(
        problem: &Problem<W>,
        columns: &dyn Columns<W>,
        goal: Goal,
        x: &[W],
    ) -> Option<Self> {
        let entries = x.iter().enumerate().filter(|&(_, &x)| x != W::zero());
        let atom = |(j, x): (usize, &W)| Atom::new(j, x.scaled(problem.size(j)));
        let mut atoms: Vec<_> = entries.map(atom).collect();
        atoms.sort_unstable_by(|a, b| b.amount.total_cmp(&a.amount));
        let is_vertex = !W::IS_COMPLEX && (1..=problem.rows()).contains(&atoms.len());
        let is_direct = match goal {
            Goal::Penalty(_) => false,
            Goal::Radius(0.0) => true,
            Goal::Residual(_) | Goal::Radius(_) => is_vertex,
        };
        (is_direct && Atom::fit(columns, atoms.len() as f64)).then_some(Self {
            atoms,
            whole: false,
            dual: None,
        })
    }
}
