//! Buffers that start on a cache line, and are reused while a job runs.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Channel counts are multiples of this, the number of f32 in the widest register and in a cache line.
pub(crate) const LANES: usize = 16;
/// The allocator itself reuses buffers that are shorter than this.
const LARGE: usize = 1 << 14;

static RECYCLERS: AtomicUsize = AtomicUsize::new(0);
/// It is only ever tried, since in a forked child its holder may be gone.
static SPARE: Mutex<VecDeque<Vec<f32>>> = Mutex::new(VecDeque::new());

/// While one exists, large buffers are kept for reuse. Otherwise the allocator hands them back to
/// the system, and mapping their pages again takes up to two fifths of the time.
pub(crate) struct Recycler(());

impl Recycler {
    pub fn new() -> Self {
        RECYCLERS.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for Recycler {
    fn drop(&mut self) {
        if RECYCLERS.fetch_sub(1, Relaxed) == 1 {
            _ = SPARE.try_lock().map(|mut spare| spare.clear());
        }
    }
}

/// A spare buffer of at least this length, and not much more.
fn recycled(len: usize) -> Option<Vec<f32>> {
    let mut spare = (len >= LARGE).then(|| SPARE.try_lock().ok())??;
    let fits = |storage: &Vec<f32>| (len..len + len / 8).contains(&storage.len());
    match spare.iter().rposition(fits) {
        Some(index) => spare.remove(index),
        // The oldest gives way, so there are never more buffers than were once in use together.
        None => spare.pop_front().and(None),
    }
}

/// Numbers that start on a cache line, so that no vector load straddles two.
#[derive(Debug, Default)]
pub(crate) struct Aligned {
    storage: Vec<f32>,
    start: usize,
    len: usize,
}

impl Aligned {
    pub fn zeros(len: usize) -> Self {
        let mut storage = recycled(len + LANES);
        storage.iter_mut().for_each(|storage| storage.fill(0.0));
        Self::within(storage, len)
    }

    /// Any numbers, for a caller that writes them all.
    pub fn unset(len: usize) -> Self {
        Self::within(recycled(len + LANES), len)
    }

    fn within(storage: Option<Vec<f32>>, len: usize) -> Self {
        let slack = if len >= LARGE { len / 16 } else { LANES };
        let storage = storage.unwrap_or_else(|| vec![0.0; len + slack]);
        let start = storage.as_ptr().align_offset(LANES * size_of::<f32>());
        Self {
            storage,
            start: start.min(LANES),
            len,
        }
    }
}

impl Drop for Aligned {
    fn drop(&mut self) {
        if self.len >= LARGE
            && RECYCLERS.load(Relaxed) > 0
            && let Ok(mut spare) = SPARE.try_lock()
        {
            spare.push_back(std::mem::take(&mut self.storage));
        }
    }
}

impl Clone for Aligned {
    fn clone(&self) -> Self {
        let mut copy = Self::unset(self.len);
        copy.copy_from_slice(self);
        copy
    }
}

impl Deref for Aligned {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        &self.storage[self.start..self.start + self.len]
    }
}

impl DerefMut for Aligned {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.storage[self.start..self.start + self.len]
    }
}
