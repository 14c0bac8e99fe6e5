//! Where a server is, as one word for a command line.

use std::{
    fmt,
    net::{Ipv4Addr, SocketAddr},
    str::FromStr,
};

use burn::remote::{EndpointId, IrohRelays};
use burn_aten_ops::{Checked, ErrorKind};

#[derive(Debug, PartialEq)]
pub(super) enum Address {
    /// Always on loopback: elsewhere the token and the tensors would travel in the clear.
    WebSocket(SocketAddr),
    /// `direct` is `HOST:PORT`. With relays it may be left out.
    Iroh { id: EndpointId, direct: Option<String>, relays: IrohRelays },
}

impl FromStr for Address {
    type Err = ErrorKind;

    fn from_str(text: &str) -> Checked<Self> {
        let (address, expected) = match text.strip_prefix("iroh://") {
            Some(rest) => (iroh(rest), "iroh://ID@HOST:PORT, as the server prints it"),
            None => {
                (websocket(text), "ws://127.0.0.1:PORT or, beyond loopback, iroh://ID@HOST:PORT")
            }
        };
        address.ok_or_else(|| ErrorKind::invalid("address", expected, format!("{text:?}")))
    }
}

fn websocket(text: &str) -> Option<Address> {
    let text = text.strip_prefix("ws://").unwrap_or(text).trim_end_matches('/');
    let socket: SocketAddr = match text.strip_prefix("localhost:") {
        Some(port) => (Ipv4Addr::LOCALHOST, port.parse::<u16>().ok()?).into(),
        None => text.parse().ok()?,
    };
    socket.ip().is_loopback().then_some(Address::WebSocket(socket))
}

fn iroh(text: &str) -> Option<Address> {
    let (server, relays) = match text.split_once("?relay=") {
        Some((server, relays)) => (server, relays.parse().ok()?),
        None => (text, IrohRelays::Disabled),
    };
    let (id, direct) = match server.split_once('@') {
        Some((id, direct)) => (id, Some(direct.to_owned())),
        None if relays == IrohRelays::Disabled => return None,
        None => (server, None),
    };
    Some(Address::Iroh { id: id.parse().ok()?, direct, relays })
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WebSocket(socket) => write!(f, "ws://{socket}"),
            Self::Iroh { id, direct, relays } => {
                write!(f, "iroh://{id}")?;
                if let Some(direct) = direct {
                    write!(f, "@{direct}")?;
                }
                if *relays != IrohRelays::Disabled {
                    write!(f, "?relay={relays}")?;
                }
                Ok(())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use burn::remote::IrohIdentity;

    use super::*;

    #[test]
    fn an_address_prints_as_it_was_written() {
        let id = IrohIdentity::from_bytes([7; 32]).id();
        for text in [
            "ws://127.0.0.1:3000".to_owned(),
            "ws://[::1]:3000".to_owned(),
            format!("iroh://{id}@localhost:3000"),
            format!("iroh://{id}?relay=public"),
            format!("iroh://{id}@127.0.0.1:3000?relay=https://relay.invalid/"),
        ] {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), text);
        }
        assert_eq!("localhost:80".parse::<Address>(), "ws://127.0.0.1:80".parse::<Address>());
    }

    #[test]
    fn a_malformed_or_unprotected_address_is_refused() {
        let unreachable = format!("iroh://{}", IrohIdentity::from_bytes([7; 32]).id());
        for text in ["", "ws://127.0.0.1", "ws://192.0.2.1:80", "iroh://x@[::1]:80", &unreachable] {
            let message = text.parse::<Address>().unwrap_err().to_string();
            assert!(message.contains("iroh://ID@HOST:PORT"), "{message}");
        }
    }
}
