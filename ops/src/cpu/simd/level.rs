//! The choice of SIMD instructions.

use std::{cell::Cell, fmt};

/// A set of SIMD instructions that this machine has.
#[derive(Clone, Copy)]
pub struct Level {
    name: &'static str,
    simd: fearless_simd::Level,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl fmt::Debug for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

thread_local! {
    static FORCED: Cell<Option<Level>> = const { Cell::new(None) };
}

/// The levels that kernels are compiled for and this machine has, the best first.
pub fn levels() -> Vec<Level> {
    let name = if cfg!(target_arch = "aarch64") { "neon" } else { "baseline" };
    let baseline = Level { name, simd: fearless_simd::Level::baseline() };
    #[cfg(target_arch = "x86_64")]
    let wider = {
        use fearless_simd::Level::{Avx2, Avx512};
        let best = fearless_simd::Level::new();
        [
            best.as_avx512().map(|simd| Level { name: "avx512", simd: Avx512(simd) }),
            best.as_avx2().map(|simd| Level { name: "avx2", simd: Avx2(simd) }),
        ]
    };
    #[cfg(not(target_arch = "x86_64"))]
    let wider = [None];
    wider.into_iter().flatten().chain([baseline]).collect()
}

/// Runs `body`, with `level` for the kernels that it starts from this thread.
pub fn with_level<R>(level: Level, body: impl FnOnce() -> R) -> R {
    struct Restore(Option<Level>);
    impl Drop for Restore {
        fn drop(&mut self) {
            FORCED.set(self.0);
        }
    }
    let _restore = Restore(FORCED.replace(Some(level)));
    body()
}

/// The level for a kernel that starts now.
pub(in crate::cpu) fn current() -> fearless_simd::Level {
    FORCED.get().map_or_else(fearless_simd::Level::new, |level| level.simd)
}

/// Evaluates `$body` with `$simd` as the token of `$level`. SSE4.2 gets no copy of its own.
#[cfg(target_arch = "x86_64")]
macro_rules! dispatch {
    ($level:expr, $simd:ident => $body:expr) => {
        match $level {
            fearless_simd::Level::Avx512($simd) => $body,
            fearless_simd::Level::Avx2($simd) => $body,
            other => {
                let $simd = other.as_sse2().expect("x86-64 includes SSE2");
                $body
            }
        }
    };
}
#[cfg(target_arch = "x86_64")]
pub(in crate::cpu) use dispatch;
#[cfg(not(target_arch = "x86_64"))]
pub(in crate::cpu) use fearless_simd::dispatch;
