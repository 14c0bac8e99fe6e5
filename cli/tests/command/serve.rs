//! Real `serve` processes, on loopback.
//!
//! Burn keeps one session for each address and token, and a port may come up twice: so no two
//! clients here share a token.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use burn::{prelude::*, tensor::activation::softmax};
use burn_aten::{ErrorKind, checked, host::connect};

use super::subcommand;

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(120);

fn command(arguments: &[&str], token: Option<&str>) -> Command {
    let mut command = subcommand("serve");
    command.args(["--listen", "127.0.0.1:0"]).args(arguments);
    command.env_remove("RUST_LOG").env_remove("BURN_ATEN_TOKEN");
    command.envs(token.map(|token| ("BURN_ATEN_TOKEN", token)));
    command
}

struct Server {
    process: Child,
    log: mpsc::Receiver<String>,
    address: String,
}

impl Server {
    fn start(arguments: &[&str], token: Option<&str>) -> Self {
        let mut command = command(arguments, token);
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let (sender, log) = mpsc::channel();
        thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let mut server = Self { process, log, address: String::new() };
        let announcement = server.log_until("serving flex at ");
        server.address = announcement.rsplit(' ').next().unwrap().to_owned();
        server
    }

    /// The log, from where it was last read to the end of the line that has `words`.
    fn log_until(&self, words: &str) -> String {
        let mut log = String::new();
        while !log.contains(words) {
            let Ok(line) = self.log.recv_timeout(PATIENCE) else {
                panic!("the server never logged {words:?}: {log}");
            };
            log += &line;
        }
        log
    }

    fn client(&self, token: &str) -> Device {
        connect(&self.address, Some(token)).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Some of Burn's operators and some of ours, on rows `rows` of a batch.
fn model(rows: std::ops::Range<i64>, device: &Device) -> Vec<f32> {
    let x = Tensor::<1, Int>::arange(8 * rows.start..8 * rows.end, device).float().sin();
    let weights = Tensor::<1, Int>::arange(0..48, device).float().cos().reshape([8, 6]);
    let hidden = burn_aten::glu(x.reshape([-1, 8]).matmul(weights), -1);
    softmax(hidden, 1).into_data().try_to_vec().unwrap()
}

#[track_caller]
fn assert_as_on_one_device(found: &[f32], rows: std::ops::Range<i64>) {
    let expected = model(rows, &Device::flex());
    let close = found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-5);
    assert!(close && found.len() == expected.len(), "{found:?} is not {expected:?}");
}

fn read_fails(x: Tensor<1>) -> bool {
    let (sender, outcome) = mpsc::channel();
    thread::spawn(move || sender.send(x.try_into_data().is_err()));
    outcome.recv_timeout(PATIENCE).expect("the read hangs or panics")
}

#[test]
fn a_batch_split_over_two_servers_gives_the_same_result() {
    let [first, second] = ["first", "second"].map(|token| Server::start(&[], Some(token)));
    let halves = [model(0..3, &first.client("first")), model(3..6, &second.client("second"))];
    assert_as_on_one_device(&halves.concat(), 0..6);
}

#[test]
fn only_the_token_is_admitted_and_it_is_never_logged() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("token");
    fs::write(&file, "\u{feff}open sesame\r\n").unwrap();
    let from_file = ["--token-file", file.to_str().unwrap()];
    let over_iroh = [&from_file[..], &["--iroh"]].concat();

    for (arguments, scheme) in [(&from_file[..], "ws://127."), (&over_iroh[..], "iroh://")] {
        let server = Server::start(arguments, None);
        assert!(server.address.starts_with(scheme), "{}", server.address);
        assert_as_on_one_device(&model(0..2, &server.client("open sesame")), 0..2);
        for token in [None, Some("close sesame")] {
            let message = connect(&server.address, token).unwrap_err().to_string();
            assert!(message.contains("rejected the credential"), "{message}");
            assert!(!server.log_until("wrong token").contains("sesame"));
        }
    }
}

#[test]
fn iroh_needs_a_token_and_no_token_may_be_empty() {
    for (arguments, token) in [(&["--iroh"][..], None), (&[][..], Some(""))] {
        let output = command(arguments, token).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && message.lines().count() == 1, "{message}");
        assert!(message.contains("set BURN_ATEN_TOKEN"), "{message}");
    }
}

#[test]
fn bad_arguments_are_refused_before_they_reach_the_server() {
    let server = Server::start(&[], None);
    let device = server.client("careless");
    let refusal = checked::softmax(Tensor::<2>::ones([2, 3], &device), 2).unwrap_err();
    assert!(matches!(refusal.kind(), ErrorKind::DimOutOfRange { .. }), "{refusal}");
    assert_as_on_one_device(&model(0..2, &device), 0..2);
}

#[test]
fn a_failure_on_the_server_spoils_only_its_own_result() {
    let server = Server::start(&[], None);
    let [culprit, bystander] = ["culprit", "bystander"].map(|name| server.client(name));
    let kept = Tensor::<1>::from_floats([4.0], &bystander);

    // Only the server sees the values of the indices.
    let beyond = Tensor::<1, Int>::from_ints([99], &culprit);
    assert!(read_fails(Tensor::<1>::ones([3], &culprit).select(0, beyond)));
    server.log_until("a task panicked");

    assert_eq!(kept.into_scalar::<f32>(), 4.0);
    for device in [culprit, server.client("newcomer")] {
        assert_as_on_one_device(&model(0..2, &device), 0..2);
    }
}

#[test]
fn a_killed_server_gives_an_error() {
    let server = Server::start(&[], None);
    let x = Tensor::<1>::ones([3], &server.client("orphan"));
    assert!(!read_fails(x.clone()));
    drop(server);
    assert!(read_fails(x.exp()));
}

#[test]
fn eight_clients_at_once_get_their_own_answers() {
    let server = Server::start(&[], None);
    let clients: Vec<Device> = (0..8).map(|at| server.client(&format!("client {at}"))).collect();
    thread::scope(|scope| {
        for (first, device) in (0i64..).step_by(10).zip(&clients) {
            scope.spawn(move || {
                for rows in (1..6).map(|len| first..first + len) {
                    assert_as_on_one_device(&model(rows.clone(), device), rows);
                }
            });
        }
    });
}
