//! The summary of one recovery, or of several.

use cosparse::{Recovery, Scalar, Status};
use serde_json::Value;

use crate::options;
use crate::summary::Summary;

/// Of several problems, each fact is a list, and the status is that of the first that fell short.
pub fn describe<T: Scalar>(recoveries: &[Recovery<T>], method: String, summary: &mut Summary) {
    summary.add("method", method);
    let mut statuses = recoveries.iter().map(|recovery| recovery.status);
    summary.add_status(
        statuses
            .find(|&status| status != Status::Converged)
            .unwrap_or(Status::Converged),
    );
    let is_batch = recoveries.len() > 1;
    let mut add = |name, fact: &dyn Fn(&Recovery<T>) -> Value| {
        let mut facts: Vec<_> = recoveries.iter().map(fact).collect();
        if facts.iter().any(|fact| !fact.is_null()) {
            summary.add(
                name,
                if is_batch {
                    facts.into()
                } else {
                    facts.remove(0)
                },
            );
        }
    };
    add("statuses", &|recovery| {
        is_batch.then_some(recovery.status.name()).into()
    });
    add("algorithm", &|recovery| recovery.method.into());
    add("iterations", &|recovery| recovery.iterations.into());
    add("objective", &|recovery| recovery.objective.into());
    add("gap", &|recovery| recovery.gap.into());
    add("residual_norm", &|recovery| recovery.residual_norm.into());
    add("noise", &|recovery| {
        recovery.noise.as_ref().map(ToString::to_string).into()
    });
    add("noise_std", &|recovery| recovery.noise_std.into());
    add("prior", &|recovery| {
        recovery.prior.map(options::describe).into()
    });
}
