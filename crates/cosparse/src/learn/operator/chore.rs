//! Serial work that one thread does while the others share a loop.

use crate::runtime::parallel;

/// Work that needs no result of the loop.
pub(super) type Chore<'a> = &'a mut (dyn FnMut() + Send);

/// [`parallel::for_each`], with a chore as its first item.
pub(super) fn for_each_beside<T: Send>(
    chore: Chore,
    cost: usize,
    items: impl Iterator<Item = T>,
    work: impl Fn(T) + Sync,
) {
    let tasks: Vec<_> = [Err(chore)].into_iter().chain(items.map(Ok)).collect();
    parallel::for_each(cost, tasks.into_iter(), |task| match task {
        Ok(item) => work(item),
        Err(chore) => chore(),
    });
}
