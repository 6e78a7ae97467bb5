//! Buffers that an operator keeps between calls, so that it allocates on the first only.

use std::ops::{Deref, DerefMut, Range};
use std::sync::Mutex;

use bytemuck::Pod;

const CACHE_LINE: usize = 64;

/// Idle buffers, at most one for each thread that has used them at the same time.
///
/// Nobody waits for the lock, since in a forked child its holder may be gone.
#[derive(Debug)]
pub struct Scratch<T>(Mutex<Vec<Vec<T>>>);

/// A buffer, which goes back when dropped.
pub struct Lease<'a, T> {
    home: &'a Scratch<T>,
    buffer: Vec<T>,
    used: Range<usize>,
}

impl<T> Default for Scratch<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Pod> Scratch<T> {
    /// `len` entries of arbitrary value, which start on a cache line.
    pub fn take(&self, len: usize) -> Lease<'_, T> {
        let idle = self.0.try_lock().ok().and_then(|mut idle| idle.pop());
        let slack = CACHE_LINE / size_of::<T>();
        let buffer = idle
            .filter(|buffer| buffer.len() >= len + slack)
            .unwrap_or_else(|| vec![T::zeroed(); len + slack]);
        let start = buffer.as_ptr().align_offset(CACHE_LINE).min(slack);
        Lease {
            home: self,
            buffer,
            used: start..start + len,
        }
    }
}

impl<T> Deref for Lease<'_, T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.buffer[self.used.clone()]
    }
}

impl<T> DerefMut for Lease<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.buffer[self.used.clone()]
    }
}

impl<T> Drop for Lease<'_, T> {
    fn drop(&mut self) {
        if let Ok(mut idle) = self.home.0.try_lock() {
            idle.push(std::mem::take(&mut self.buffer));
        }
    }
}
