//! One private pool of threads, in which the calling thread works too.
//!
//! A loop takes the helpers that are idle when it starts, and never waits for others. So one inside
//! another, or on a second calling thread, gets what the first has left over. Split work by its size
//! and never by [`thread_count`], so that results do not depend on the number of threads.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LockResult, Mutex, PoisonError, RwLock, TryLockError};
use std::time::{Duration, Instant};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

/// Below this many multiply-adds, waking a thread costs more than it saves.
const SMALLEST_SHARED_COST: usize = 200_000;
/// The most threads that can be asked for.
const MOST_THREADS: usize = 1024;
/// How long a helper stays awake for the next loop. Waking it can take as long as that loop.
const LINGER: Duration = Duration::from_micros(300);

/// How many loops have been shared.
static LOOPS: AtomicUsize = AtomicUsize::new(0);
/// Zero until chosen.
static THREAD_COUNT: AtomicUsize = AtomicUsize::new(0);
static POOL: Mutex<Option<Arc<Pool>>> = Mutex::new(None);

struct Pool {
    workers: ThreadPool,
    process: u32,
    /// The workers that no loop has reserved.
    idle: AtomicUsize,
}

/// Sets how many threads work, up to 1024. Zero restores the default: `COSPARSE_NUM_THREADS`, or
/// else one for each core.
pub fn set_thread_count(count: usize) {
    THREAD_COUNT.store(count.min(MOST_THREADS), Ordering::Relaxed);
}

/// How many threads work, the calling one included.
pub fn thread_count() -> usize {
    if THREAD_COUNT.load(Ordering::Relaxed) == 0 {
        let asked = std::env::var("COSPARSE_NUM_THREADS").ok();
        let asked = asked.and_then(|text| text.trim().parse().ok());
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        set_thread_count(asked.filter(|&count| count > 0).unwrap_or_else(cores));
    }
    THREAD_COUNT.load(Ordering::Relaxed).max(1)
}

/// Runs `work` on every item, in any order. `cost` is the whole loop's, roughly in multiply-adds.
///
/// A panic on any thread reaches the caller, once all have stopped.
///
/// ```
/// use cosparse::parallel::for_each;
///
/// let mut squares = [0; 1000];
/// for_each(usize::MAX, squares.iter_mut().enumerate(), |(i, square)| *square = i * i);
/// assert!((0..1000).all(|i| squares[i] == i * i));
///
/// let caller = std::thread::current().id();
/// let on_a_helper = |_| match std::thread::current().id() == caller {
///     true => std::thread::sleep(std::time::Duration::from_millis(10)),
///     false => panic!("on a helper"),
/// };
/// cosparse::parallel::set_thread_count(2);
/// assert!(std::panic::catch_unwind(|| for_each(usize::MAX, 0..100, on_a_helper)).is_err());
/// ```
pub fn for_each<I>(cost: usize, items: I, work: impl Fn(I::Item) + Sync)
where
    I: ExactSizeIterator + Send,
{
    for_each_with(cost, items, || (), |(), item| work(item));
}

/// [`for_each`], with a workspace that each thread makes once.
pub fn for_each_with<I, W>(
    cost: usize,
    items: I,
    workspace: impl Fn() -> W + Sync,
    work: impl Fn(&mut W, I::Item) + Sync,
) where
    I: ExactSizeIterator + Send,
{
    for_each_polling(cost, items, workspace, work, &|| ());
}

/// [`for_each_with`] for long items: once it has run out of them, the calling thread calls `poll`
/// until the others finish, since only it may be able to notice an interrupt.
pub(super) fn for_each_polling<I, W>(
    cost: usize,
    items: I,
    workspace: impl Fn() -> W + Sync,
    work: impl Fn(&mut W, I::Item) + Sync,
    poll: &dyn Fn(),
) where
    I: ExactSizeIterator + Send,
{
    let count = items.len();
    let queue = Mutex::new(items);
    let drain = || {
        let mut own = None;
        while let Some(item) = next(&queue) {
            work(own.get_or_insert_with(&workspace), item);
        }
    };
    share(cost, count, &drain, poll);
}

/// Serial work that needs no result of the loop that it runs beside.
pub(crate) type SerialTask<'a> = &'a mut (dyn FnMut() + Send);

/// [`for_each`], with a serial task as its first item.
pub(crate) fn for_each_beside<T: Send>(
    serial: SerialTask,
    cost: usize,
    items: impl Iterator<Item = T>,
    work: impl Fn(T) + Sync,
) {
    let tasks: Vec<_> = [Err(serial)].into_iter().chain(items.map(Ok)).collect();
    for_each(cost, tasks.into_iter(), |task| match task {
        Ok(item) => work(item),
        Err(serial) => serial(),
    });
}

/// `work(0), work(1), …`, in that order. `cost` is the whole loop's.
pub fn map<R: Send>(cost: usize, count: usize, work: impl Fn(usize) -> R + Sync) -> Vec<R> {
    let mut results: Vec<Option<R>> = (0..count).map(|_| None).collect();
    let slots = results.iter_mut().enumerate();
    for_each(cost, slots, |(index, slot)| *slot = Some(work(index)));
    results.into_iter().flatten().collect()
}

/// How many partial sums a reduction is split into, if `cost` goes into a result of `len` numbers.
///
/// They are added up serially, so the count grows as the root of the work for each number.
pub(crate) fn partial_sums(cost: usize, len: usize) -> usize {
    let parts = ((cost / len.max(1)).isqrt() / 4).max(2);
    (parts.min(2 * cost / SMALLEST_SHARED_COST) / 2 * 2).max(1)
}

fn next<I: Iterator>(queue: &Mutex<I>) -> Option<I::Item> {
    unpoisoned(queue.lock()).next()
}

/// Runs `drain` on this thread and, if that pays, on the pool's too.
fn share(cost: usize, items: usize, drain: &(dyn Fn() + Sync), poll: &dyn Fn()) {
    let wanted = if cost < SMALLEST_SHARED_COST {
        0
    } else {
        items.saturating_sub(1)
    };
    let Some((pool, helpers)) = reserve(wanted) else {
        return drain();
    };
    // SAFETY: helpers reach `drain` only under the read lock. `Host` takes it away under the write
    // lock before this function returns or unwinds, so no use outlives the borrow.
    let lent = unsafe { std::mem::transmute::<&(dyn Fn() + Sync), Work>(drain) };
    let host = Host(Arc::new(Invitation {
        work: RwLock::new(Some(lent)),
        panic: Mutex::new(None),
        reserved: AtomicUsize::new(helpers),
        pool: Arc::clone(&pool),
    }));
    let number = LOOPS.load(Ordering::Relaxed) + 1;
    for _ in 0..helpers {
        let invitation = Arc::clone(&host.0);
        pool.workers.spawn(move || {
            invitation.accept();
            let start = Instant::now();
            while LOOPS.load(Ordering::Relaxed) <= number && start.elapsed() < LINGER {
                std::thread::yield_now();
            }
        });
    }
    LOOPS.store(number, Ordering::Relaxed);
    drain();
    // Waking from sleep takes longer than most kernels' last item, so stay awake at first.
    let start = Instant::now();
    while host.0.work.try_write().map(|mut work| work.take()).is_err() {
        let waited = start.elapsed();
        if waited < Duration::from_millis(1) {
            std::thread::yield_now();
        } else {
            poll();
            std::thread::sleep((waited / 16).min(Duration::from_millis(10)));
        }
    }
    if let Some(panic) = unpoisoned(host.0.panic.lock()).take() {
        resume_unwind(panic);
    }
}

type Work = &'static (dyn Fn() + Sync);

/// Work that helpers may join until it is withdrawn. Unlike a scope, it waits for none that has yet
/// to start: on a busy machine that can take a thousand times as long as the work.
struct Invitation {
    work: RwLock<Option<Work>>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
    /// The workers that it has yet to hand back to the pool.
    reserved: AtomicUsize,
    pool: Arc<Pool>,
}

impl Invitation {
    fn accept(&self) {
        if let Ok(held) = self.work.try_read()
            && let Some(work) = *held
        {
            if let Err(panic) = catch_unwind(AssertUnwindSafe(work)) {
                *unpoisoned(self.panic.lock()) = Some(panic);
            }
            // Still under the lock, so that the host's next loop finds this worker idle.
            self.reserved.fetch_sub(1, Ordering::Relaxed);
            self.pool.idle.fetch_add(1, Ordering::Relaxed);
        }
    }
}

/// Withdraws its invitation even if the calling thread panics.
struct Host(Arc<Invitation>);

impl Drop for Host {
    fn drop(&mut self) {
        *unpoisoned(self.0.work.write()) = None;
        let unused = self.0.reserved.load(Ordering::Relaxed);
        self.0.pool.idle.fetch_add(unused, Ordering::Relaxed);
    }
}

fn unpoisoned<G>(lock: LockResult<G>) -> G {
    lock.unwrap_or_else(PoisonError::into_inner)
}

/// The pool, and up to so many of its idle workers; nothing if there are none.
fn reserve(wanted: usize) -> Option<(Arc<Pool>, usize)> {
    let size = thread_count() - 1;
    if wanted.min(size) == 0 {
        return None;
    }
    // Never blocking keeps a child safe that was forked while another thread was here.
    let mut held = match POOL.try_lock() {
        Ok(held) => held,
        Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
        Err(TryLockError::WouldBlock) => return None,
    };
    let process = std::process::id();
    // After a fork the workers are gone, and dropping the pool would try to wake them.
    std::mem::forget(held.take_if(|pool| pool.process != process));
    held.take_if(|pool| pool.workers.current_num_threads() != size);
    if held.is_none() {
        let builder = ThreadPoolBuilder::new().num_threads(size);
        let workers = builder
            .thread_name(|i| format!("cosparse-{i}"))
            .build()
            .ok()?;
        let idle = AtomicUsize::new(size);
        *held = Some(Arc::new(Pool {
            workers,
            process,
            idle,
        }));
    }
    let pool = held.as_ref()?;
    // Only the holder of the lock takes workers, so these are still idle below.
    let helpers = wanted.min(pool.idle.load(Ordering::Relaxed));
    pool.idle.fetch_sub(helpers, Ordering::Relaxed);
    (helpers > 0).then(|| (Arc::clone(pool), helpers))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loops_within_loops_do_every_item_once() {
        let inner = |i: usize| map(usize::MAX, 50, |k| i * k).iter().sum::<usize>();
        for _ in 0..200 {
            assert_eq!(map(usize::MAX, 3, inner), [0, 1225, 2450]);
        }
    }

    #[test]
    fn partial_sums_grow_with_the_work_and_stay_a_small_part_of_it() {
        assert_eq!(partial_sums(1000, 10), 1);
        let parts = partial_sums(1 << 30, 1 << 13);
        assert!(parts >= 64 && parts << 13 < (1 << 30) / 100);
    }
}
