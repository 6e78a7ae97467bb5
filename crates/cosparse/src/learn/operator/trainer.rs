//! What every method of learning an operator works with.

use super::frame::Frame;
use super::objective::Objective;
use crate::learn::timeline::Timeline;
use crate::linalg::random::Generator;

pub(super) struct Trainer<'a> {
    pub objective: Objective<'a>,
    pub generator: Generator,
    pub timeline: &'a Timeline<'a>,
}

/// The signals in a mini-batch.
pub(super) fn batch_size(frame: &Frame) -> usize {
    (4 * frame.cols).max(2048)
}
