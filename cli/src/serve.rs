//! `burn-aten serve`: hosts a decorated device for other processes and machines.

use std::{
    env,
    io::{self, Write},
    net::SocketAddr,
    path::PathBuf,
};

use anyhow::{Context, Result, bail};
use burn::{
    remote::{IrohIdentity, IrohRelays},
    server::ServerLogging,
};
use burn_aten::{
    Error, ErrorKind,
    host::{self, ServeOptions},
};
use clap::Parser;

use crate::{device, text_file};

const TOKEN: &str = "BURN_ATEN_TOKEN";

/// Hosts a decorated device: over WebSocket on loopback, over Iroh with a token beyond it.
///
/// The token comes from BURN_ATEN_TOKEN or --token-file. RUST_LOG sets what is logged.
#[derive(Parser)]
pub struct Args {
    /// The device to decorate: flex, ndarray, wgpu or cuda
    #[arg(long, default_value = "flex")]
    device: String,
    /// The interface and port to listen on; port 0 takes a free one
    #[arg(long, default_value = "127.0.0.1:3000", value_name = "IP:PORT")]
    listen: SocketAddr,
    /// A file that holds the token which clients must present
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Use Iroh even on loopback
    #[arg(long)]
    iroh: bool,
    /// An Iroh relay's URL, or `public` for n0's relays and address lookup
    #[arg(long, default_value = "disabled")]
    relay: IrohRelays,
    /// Keep the Iroh key in this file, so that the address outlives a restart
    #[arg(long, value_name = "FILE")]
    identity: Option<PathBuf>,
}

impl Args {
    fn token(&self) -> Result<Option<String>> {
        if let Some(path) = &self.token_file {
            let text = text_file::read(path)
                .with_context(|| format!("cannot read the token from {}", path.display()))?;
            return Ok(Some(text.trim().to_owned()));
        }
        match env::var(TOKEN) {
            Ok(token) => Ok(Some(token)),
            Err(env::VarError::NotPresent) => Ok(None),
            // That error's own message would show the token.
            Err(env::VarError::NotUnicode(_)) => bail!("{TOKEN} is not valid UTF-8"),
        }
    }

    fn options(&self) -> Result<ServeOptions> {
        let mut options = ServeOptions::new(self.listen);
        options.token = self.token()?.map(Into::into);
        options.iroh = self.iroh;
        options.relays = self.relay.clone();
        if let Some(path) = &self.identity {
            let identity = IrohIdentity::load_or_create(path)
                .with_context(|| format!("cannot keep the key in {}", path.display()))?;
            options.identity = Some(identity);
        }
        Ok(options)
    }
}

fn is_about_the_token(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::InvalidArgument { argument, .. } if argument == "token")
}

/// Runs the command.
pub fn run(args: &Args) -> Result<()> {
    let options = args.options()?;
    let open = options.token.is_none();
    ServerLogging::install();
    let server = match host::serve(&device::open(&args.device)?, options) {
        Err(error) if is_about_the_token(&error) => {
            bail!("{error}: set {TOKEN} or give --token-file")
        }
        started => started?,
    };
    if open {
        writeln!(
            io::stderr(),
            "warning: without {TOKEN}, any program on this machine can connect"
        )?;
    }
    writeln!(io::stdout(), "serving {} at {}", args.device, server.address())?;
    Ok(server.wait()?)
}
