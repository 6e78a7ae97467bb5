//! Many independent problems, spread over the threads.

use crate::error::ensure;
use crate::linalg::vector::norm;
use crate::runtime::{check, try_map};
use crate::solver::Run;
use crate::{Monitor, Operator, Recovery, Result, Scalar, Status};

/// Runs any `decoder(y, index, monitor)` on the right-hand sides in `y`, which lie one after the other.
///
/// The monitor sees the number of problems done, or the iterations if there is only one problem.
/// Once it is cancelled, the problems that have not begun are reported without being prepared.
pub fn each<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    monitor: &dyn Monitor,
    decoder: impl Fn(&[T], usize, &dyn Monitor) -> Result<Recovery<T>> + Sync,
) -> Result<Vec<Recovery<T>>> {
    let sides: Vec<&[T]> = y.chunks(a.rows().max(1)).collect();
    ensure!(!sides.is_empty(), "y is empty");
    check_result_count(a, sides.len())?;
    try_map(usize::MAX, 0..sides.len(), monitor, |index, monitor| {
        let skipped = (sides.len() > 1).then(|| unless_proceeding(a, sides[index], monitor));
        skipped
            .flatten()
            .map_or_else(|| decoder(sides[index], index, monitor), Ok)
    })
}

/// Refuses more solutions of one operator, in a batch or a path, than hold 2³¹ values.
pub fn check_result_count<T: Scalar>(a: &dyn Operator<T>, count: usize) -> Result<()> {
    let each = a.cols().saturating_add(a.rows()).saturating_add(64);
    ensure!(
        count <= ((1 << 31) / each).max(1),
        "{count} solutions would hold more than 2^31 values: ask for fewer at once"
    );
    Ok(())
}

/// The report for a problem of a cancelled batch, which must not pay for its preparation.
pub(super) fn unless_proceeding<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    monitor: &dyn Monitor,
) -> Option<Recovery<T>> {
    let run = Run::idle(Status::Cancelled);
    let x = || vec![T::zero(); (y.len() / a.rows().max(1)).max(1) * a.cols()];
    check(monitor)
        .is_err()
        .then(|| Recovery::new(x(), "none", run, f64::NAN, norm(y)))
}
