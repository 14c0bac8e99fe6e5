//! How every program ends.

use std::{
    fmt::Display,
    io::{self, Write},
    process::{self, ExitCode},
};

use clap::{Parser, error::ErrorKind};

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

/// The program's arguments. A mistake in them ends it with one line, and with clap's usual status.
pub fn parse<Args: Parser>() -> Args {
    Args::try_parse().unwrap_or_else(|error| {
        if !error.use_stderr()
            || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
        {
            error.exit();
        }
        // The cause and any tip come first, and then the usage.
        let text = error.to_string();
        let is_advice = |part: &&str| part.starts_with("Usage:") || part.starts_with("For more");
        let cause: Vec<_> =
            text.split("\n\n").take_while(|part| !is_advice(part)).map(one_line).collect();
        let _ = writeln!(io::stderr(), "{}; see --help", cause.join("; "));
        process::exit(error.exit_code())
    })
}

/// Only a bare I/O error counts. One that was given a context, say a download's, is a failure.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let outermost = error.chain().next().and_then(|error| error.downcast_ref::<io::Error>());
    outermost.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn one_line(message: impl Display) -> String {
    format!("{message:#}").lines().map(str::trim).collect::<Vec<_>>().join(" ")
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
