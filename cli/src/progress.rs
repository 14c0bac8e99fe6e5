//! Progress on standard error. It shows only on a terminal, and leaves no line behind.

use std::{
    io::{self, Write},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Shows `doing` and the time so far, while `work` runs.
pub(crate) fn during<T>(doing: &str, work: impl FnOnce() -> T) -> T {
    let spinner = new(None, doing, "{spinner} {msg}, {elapsed}");
    spinner.enable_steady_tick(Duration::from_millis(200));
    work()
}

/// A bar of `count` steps. It is drawn only when it advances, so it does not disturb a timing.
pub(crate) fn steps(doing: &str, count: u64) -> ProgressBar {
    new(Some(count), doing, "{msg} {wide_bar} {pos}/{len}, {eta} left")
}

/// The same for reading `size` bytes, if their number is known.
pub(crate) fn bytes(doing: &str, size: Option<u64>) -> ProgressBar {
    match size {
        Some(_) => new(size, doing, "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left"),
        None => new(size, doing, "{msg} {bytes}, {elapsed}"),
    }
}

fn new(length: Option<u64>, doing: &str, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    let bar = length.map_or_else(ProgressBar::no_length, ProgressBar::new);
    bar.with_style(style).with_message(doing.to_owned()).with_finish(ProgressFinish::AndClear)
}

/// Standard output, for which the bar makes way.
pub(crate) struct Above(pub(crate) ProgressBar);

impl Write for Above {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.suspend(|| io::stdout().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}
