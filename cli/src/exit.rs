//! How every program ends.

use std::{
    io::{self, Write},
    process::ExitCode,
};

/// Runs a program's body. An error becomes one line on standard error and a failing exit status.
///
/// A closed pipe is no error: it is how `program | head` ends. Programs write with `writeln!` and
/// pass its error up, since `println!` and `eprintln!` panic on one.
pub fn run(main: impl FnOnce() -> anyhow::Result<()>) -> ExitCode {
    match main() {
        Err(error) if !is_closed_pipe(&error) => {
            // If this cannot be written either, the status still tells.
            let _ = writeln!(io::stderr(), "error: {}", one_line(&error));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

/// Only a bare I/O error counts. One that was given a context, say a download's, is a failure.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let outermost = error.chain().next().and_then(|error| error.downcast_ref::<io::Error>());
    outermost.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn one_line(error: &anyhow::Error) -> String {
    format!("{error:#}").lines().map(str::trim).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn causes_share_one_line() {
        let error = anyhow::anyhow!("first\n  second").context("cannot load");
        assert_eq!(one_line(&error), "cannot load: first second");
    }

    #[test]
    fn only_a_bare_broken_pipe_is_quiet() {
        let pipe = || anyhow::Error::from(io::Error::from(io::ErrorKind::BrokenPipe));
        assert!(is_closed_pipe(&pipe()));
        assert!(!is_closed_pipe(&pipe().context("cannot download")));
    }
}
