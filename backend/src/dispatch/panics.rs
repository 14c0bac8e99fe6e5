//! Between refusals and panics, which are the only way that Burn's operators can fail.

use std::{
    any::Any,
    cell::Cell,
    panic::{AssertUnwindSafe, catch_unwind},
};

use burn_aten_ops::{Checked, ErrorKind};

thread_local! {
    /// Whether this thread is inside [`guarded`].
    static GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `body`, which calls Burn's operators, and turns a panic in it into a refusal.
pub(crate) fn guarded<T>(body: impl FnOnce() -> Checked<T>) -> Checked<T> {
    let outer = GUARDED.replace(true);
    let result = catch_unwind(AssertUnwindSafe(body));
    GUARDED.set(outer);
    result.unwrap_or_else(|panic| Err(refusal_of(panic)))
}

/// The refusal that a panic carries, or else its message.
pub(crate) fn refusal_of(panic: Box<dyn Any + Send>) -> ErrorKind {
    let message = panic.downcast_ref::<String>().map(String::as_str);
    let message = message.or_else(|| panic.downcast_ref::<&str>().copied());
    let reason = message.unwrap_or("the device failed").to_owned();
    panic.downcast().map_or(ErrorKind::Device { reason }, |refusal| *refusal)
}

/// Fails from inside Burn's backward pass, which cannot return an error. Within [`guarded`], that
/// returns `refusal` and nothing is printed. Elsewhere this is a panic.
#[cfg(feature = "autodiff")]
pub(crate) fn abandon(pass: &str, refusal: ErrorKind) -> ! {
    if GUARDED.get() {
        std::panic::resume_unwind(Box::new(refusal));
    }
    panic!("burn_aten: {pass} pass: {refusal}")
}
