//! An order of the columns in which `Aᴴ A` is block tridiagonal.
//!
//! The blocks are the levels of a breadth-first search (Cuthill and McKee, 1969), in which columns
//! are neighbours if they share a row. A banded matrix gives narrow ones in whatever order it comes,
//! and a dense matrix gives one.

use std::ops::Range;

use super::blocks::Place;
use crate::operator::SparseColumns;

/// Narrower levels are joined, since a block costs more to visit than to factor.
const LEAST_WIDTH: usize = 12;

/// The columns, level by level.
pub struct Levels {
    pub order: Vec<usize>,
    /// The places of each level in that order.
    pub spans: Vec<Range<usize>>,
}

impl Levels {
    /// All of `n` columns in one level.
    pub fn dense(n: usize) -> Self {
        Self {
            order: (0..n).collect(),
            spans: std::iter::once(0..n).collect(),
        }
    }

    /// The levels of a sparse matrix, given by its columns and by those of its adjoint. If they are
    /// `chained`, each column is also a neighbour of the next.
    pub fn sparse<T>(columns: SparseColumns<T>, rows: SparseColumns<T>, chained: bool) -> Self {
        let (m, n) = (rows.starts.len() - 1, columns.starts.len() - 1);
        let search = |roots: &mut dyn Iterator<Item = usize>| {
            let (mut is_met, mut is_crossed) = (vec![false; n], vec![false; m]);
            let (mut order, mut ends) = (Vec::with_capacity(n), Vec::new());
            for root in roots {
                let mut done = order.len();
                order.extend((!std::mem::replace(&mut is_met[root], true)).then_some(root));
                while done < order.len() {
                    let end = order.len();
                    for place in done..end {
                        let j = order[place];
                        let beside = [j.wrapping_sub(1), j + 1]
                            .into_iter()
                            .filter(|&k| chained && k < n);
                        order.extend(beside.filter(|&k| !std::mem::replace(&mut is_met[k], true)));
                        for &i in columns.column(j).0 {
                            if !std::mem::replace(&mut is_crossed[i as usize], true) {
                                let others = rows.column(i as usize).0.iter().map(|&j| j as usize);
                                order.extend(
                                    others.filter(|&j| !std::mem::replace(&mut is_met[j], true)),
                                );
                            }
                        }
                    }
                    ends.push(end);
                    done = end;
                }
            }
            (order, ends)
        };
        // A search that starts where another ended starts at an edge, and has narrower levels.
        let (order, ends) = search(&mut search(&mut (0..n)).0.into_iter().rev());
        let mut spans: Vec<Range<usize>> = Vec::new();
        for end in ends {
            match spans.last_mut() {
                Some(last) if last.len() < LEAST_WIDTH => last.end = end,
                last => {
                    let start = last.map_or(0, |last| last.end);
                    spans.push(start..end);
                }
            }
        }
        let levels = Self { order, spans };
        match levels.cost() < Self::dense(n).cost() {
            true => levels,
            false => Self::dense(n),
        }
    }

    /// Each column's level, and its index there.
    pub fn places(&self) -> Vec<Place> {
        let mut places = vec![(0, 0); self.order.len()];
        for (level, span) in self.spans.iter().enumerate() {
            (self.order[span.clone()].iter().enumerate())
                .for_each(|(k, &j)| places[j] = (level, k));
        }
        places
    }

    /// The arithmetic to factor a matrix with these blocks, and to find its inverse's diagonal.
    pub fn cost(&self) -> f64 {
        let per_cube = if self.spans.len() == 1 { 1.0 } else { 12.0 };
        let of_level = |span: &Range<usize>| per_cube * (span.len() as f64 + 20.0).powi(3);
        self.spans.iter().map(of_level).sum()
    }

    /// The entries in the blocks on the diagonal.
    pub fn entries(&self) -> usize {
        self.spans.iter().map(|span| span.len().pow(2)).sum()
    }
}
