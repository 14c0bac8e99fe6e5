//! Feeds random lines to the parser and the registry, and looks for a panic or a hang.

mod calls;

use std::{
    io::{self, Write},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use burn::tensor::Device;
use burn_aten_cli::{device::DeviceArgs, replay::Replayer};
use clap::Parser;

use self::calls::Calls;

/// The tensors are tiny, so only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// Looks for a call that panics or hangs.
#[derive(Parser)]
pub struct Args {
    /// How many calls to make
    #[arg(long, default_value_t = 1_000_000)]
    calls: usize,
    /// The same seed gives the same calls
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Print the calls for `replay`, instead of running them
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    device: DeviceArgs,
}

/// Runs the program.
pub fn run(args: &Args) -> Result<()> {
    let mut output = io::stdout().lock();
    if args.print {
        for line in Calls::new(args.seed).take(args.calls) {
            output.write_all(&line)?;
            writeln!(output)?;
        }
    } else {
        let Tally { answered, refused } = try_calls(&args.device.open()?, args.calls, args.seed)?;
        writeln!(output, "{answered} lines answered, {refused} refused; no panic and no hang")?;
    }
    Ok(())
}

/// How the lines were answered.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// With results or a time.
    pub answered: u64,
    /// With an error, or as unsupported.
    pub refused: u64,
}

/// Runs the first `calls` lines of `seed`. The error gives the first line that panics, hangs or
/// gets an answer that is not JSON.
pub fn try_calls(device: &Device, calls: usize, seed: u64) -> Result<Tally> {
    let (started, starts) = mpsc::channel();
    let replayer = Replayer::new(device.clone());
    let worker = thread::spawn(move || -> Result<Tally> {
        let mut tally = Tally::default();
        for (number, line) in (1u64..).zip(Calls::new(seed).take(calls)) {
            started.send(format!(
                "call {number} of seed {seed}, {}",
                String::from_utf8_lossy(&line)
            ))?;
            try_line(&replayer, &line, &mut tally)?;
        }
        Ok(tally)
    });
    let mut current = String::new();
    loop {
        match starts.recv_timeout(PATIENCE) {
            Ok(call) => current = call,
            Err(RecvTimeoutError::Timeout) => bail!("{current}: it hangs"),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    worker.join().unwrap_or_else(|_| Err(anyhow!("it panicked"))).context(current)
}

fn try_line(replayer: &Replayer, bytes: &[u8], tally: &mut Tally) -> Result<()> {
    replayer.answer_each(bytes, |answer| {
        if let Some(message) = answer.failure() {
            bail!("{message}");
        }
        *(if answer.has_result() { &mut tally.answered } else { &mut tally.refused }) += 1;
        let text = answer.to_string();
        serde_json::from_str::<serde_json::Value>(&text).context(text).map(drop)
    })
}
