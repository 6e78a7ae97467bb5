//! A progress bar on standard error, drawn only if that is a terminal.

use std::time::{Duration, Instant};

use cosparse::{Monitor, Progress};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A job that ends sooner shows no bar.
const DELAY: Duration = Duration::from_millis(200);

/// Clears itself when dropped.
pub struct Bar {
    bar: ProgressBar,
    start: Instant,
}

impl Bar {
    pub fn new(task: &'static str) -> Self {
        let template = "{prefix} [{bar:24}] {pos}/{len} {elapsed} {msg}";
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let style = style.progress_chars("=> ");
        let bar = ProgressBar::new(0).with_style(style).with_prefix(task);
        Self {
            bar: bar.with_finish(ProgressFinish::AndClear),
            start: Instant::now(),
        }
    }
}

impl Monitor for Bar {
    fn proceed(
        &self,
        Progress {
            iteration,
            limit,
            error,
        }: Progress,
    ) -> bool {
        if self.start.elapsed() > DELAY && !self.bar.is_hidden() {
            self.bar.update(|state| {
                state.set_len(limit as u64);
                state.set_pos(iteration as u64);
            });
            self.bar
                .set_message(error.map_or(String::new(), |error| format!("error {error:.1e}")));
        }
        true
    }
}
