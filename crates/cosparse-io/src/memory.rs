//! Large buffers. Running out of memory is an error, not an abort.

use std::alloc::{Layout, alloc_zeroed};

use bytemuck::Pod;

use crate::error::{Fault, Result, fault};

/// An empty vector with room for `count` items.
pub(crate) fn reserve<T>(count: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    (items.try_reserve_exact(count)).map_err(|_| exhausted(count))?;
    Ok(with_huge_pages(items))
}

/// Makes room for `more` items in a vector whose final length is not known.
pub(crate) fn grow<T>(items: &mut Vec<T>, more: usize) -> Result<()> {
    (items.try_reserve(more)).map_err(|_| exhausted(items.len() + more))
}

/// Zeros that take no memory until they are written, so that a false header costs nothing.
pub(crate) fn zeros<T: Pod>(count: usize) -> Result<Vec<T>> {
    let layout = Layout::array::<T>(count).map_err(|_| exhausted(count))?;
    if layout.size() == 0 {
        return Ok(vec![T::zeroed(); count]);
    }
    // SAFETY: the layout is not empty.
    let start = unsafe { alloc_zeroed(layout) }.cast::<T>();
    if start.is_null() {
        return Err(exhausted(count));
    }
    // SAFETY: the global allocator gave room for exactly `count` items, and zeros are a valid `T`.
    let items = unsafe { Vec::from_raw_parts(start, count, count) };
    Ok(with_huge_pages(items))
}

/// Collects what is derived from an array that is in memory already.
pub(crate) fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Vec<T> {
    let mut all = with_huge_pages(Vec::with_capacity(items.len()));
    all.extend(items);
    all
}

pub(crate) fn concatenate<'a, T: Copy + 'a>(
    pieces: impl Iterator<Item = &'a Vec<T>> + Clone,
) -> Result<Vec<T>> {
    let mut all = reserve(pieces.clone().map(Vec::len).sum())?;
    pieces.for_each(|piece| all.extend_from_slice(piece));
    Ok(all)
}

/// Faulting in small pages takes longer than reading a file into them.
fn with_huge_pages<T>(items: Vec<T>) -> Vec<T> {
    #[cfg(target_os = "linux")]
    {
        const HUGE: usize = 1 << 21;
        let start = items.as_ptr().addr();
        let end = (start + items.capacity() * size_of::<T>()) / HUGE * HUGE;
        let start = start.next_multiple_of(HUGE);
        if start < end {
            let pages = items.as_ptr().with_addr(start).cast_mut().cast();
            // SAFETY: the pages lie within the vector, and this advice changes no contents.
            unsafe { libc::madvise(pages, end - start, libc::MADV_HUGEPAGE) };
        }
    }
    items
}

fn exhausted(count: usize) -> Fault {
    fault!("not enough memory for {count} entries")
}
