//! A variable of an anchored iteration.

use crate::Scalar;
use crate::linalg::blend;
use crate::linalg::vector::norm;

/// One variable: where it is, where a plain step takes it, and where it was at the last restart.
pub struct Track<T> {
    pub now: Vec<T>,
    pub next: Vec<T>,
    pub anchor: Vec<T>,
}

impl<T: Scalar> Track<T> {
    pub fn new(start: Vec<T>) -> Self {
        Self {
            now: start.clone(),
            next: start.clone(),
            anchor: start,
        }
    }

    /// Puts `next - now` in `room`, and returns its norm.
    pub fn movement(&self, room: &mut [T]) -> f64 {
        blend(room, 0.0, [(1.0, &self.next), (-1.0, &self.now)]);
        norm(room)
    }

    /// Moves to `next`, anchors there, and returns the distance from the last anchor.
    pub fn restart(&mut self) -> f64 {
        blend(&mut self.anchor, -1.0, [(1.0, &self.next)]);
        let travelled = norm(&self.anchor);
        self.anchor.copy_from_slice(&self.next);
        self.now.copy_from_slice(&self.next);
        travelled
    }
}
