//! Caps on one input's time and on one allocation, which libFuzzer has only with a sanitizer.

use std::alloc::{GlobalAlloc, Layout, System};

const MOST_SECONDS: f64 = 2.0;
const MOST_BYTES: usize = 1 << 30;

/// Counts processor time, so that a busy machine raises no false alarm.
pub fn within_time(work: impl FnOnce()) {
    let start = processor_seconds();
    work();
    let seconds = processor_seconds() - start;
    assert!(seconds < MOST_SECONDS, "the input took {seconds} s");
}

fn processor_seconds() -> f64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + 1e-9 * time.tv_nsec as f64
}

struct Capped;

#[global_allocator]
static ALLOCATOR: Capped = Capped;

/// Aborts, since a reader may report a failed allocation as a mere error.
fn check(bytes: usize) {
    if bytes > MOST_BYTES {
        eprintln!("ERROR: the input asked for {bytes} bytes");
        std::process::abort();
    }
}

// SAFETY: each call is passed on unchanged to the system's allocator.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        check(layout.size());
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        check(layout.size());
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        check(size);
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}
