//! What the modules of the backend test suite share.
//!
//! The suite runs on every device that is compiled in. `BURN_ATEN_DEVICES=flex,wgpu` narrows that.

pub mod fuzz;
#[cfg(any(doctest, test))]
mod manual;

use std::{
    collections::BTreeSet,
    env,
    fmt::Display,
    io::{self, Write},
    process::Command,
    sync::Mutex,
    thread,
};

use burn::tensor::{DType, Device, Tensor, TensorData};
use burn_aten::{Error, ErrorKind, Kind};
use burn_aten_cli::device;

/// Runs `test` on each device under test, with its name. A device that is absent fails the test.
pub fn on_every_device(test: impl Fn(&str, &Device)) {
    on(devices_under_test().iter().map(String::as_str), test);
}

/// The names of the devices under test.
pub fn devices_under_test() -> Vec<String> {
    match env::var("BURN_ATEN_DEVICES") {
        Ok(names) => names.split(',').map(|name| name.trim().into()).collect(),
        Err(_) => {
            // With `--workspace` the command's default features build this device in, but not its tests.
            let has_tests = |&name: &&str| name != "decorated" || cfg!(feature = "remote");
            device::compiled().into_iter().filter(has_tests).map(String::from).collect()
        }
    }
}

/// Says once that the calling test leaves out `what`, even if the test passes.
pub fn not_run(what: impl Display) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let line = format!("NOT RUN in {}: {what}", thread::current().name().unwrap_or("a test"));
    if SAID.lock().unwrap().insert(line.clone()) {
        #[expect(
            clippy::explicit_write,
            reason = "the harness captures `eprintln!`, but not this"
        )]
        writeln!(io::stderr(), "{line}").unwrap();
    }
}

/// Whether `device` has `f64`. If not, this says that the test falls back to `f32`.
pub fn has_f64(device: &Device) -> bool {
    let has = device.supports_dtype(DType::F64);
    if !has {
        not_run(format!("the checks in f64, which {device:?} lacks; they are made in f32"));
    }
    has
}

/// Runs `test` on each CPU device of this process. `BURN_ATEN_DEVICES` does not narrow these.
pub fn on_every_cpu(test: impl Fn(&str, &Device)) {
    on(device::compiled().into_iter().filter(|name| device::is_local_cpu(name)), test);
}

fn on<'a>(names: impl IntoIterator<Item = &'a str>, test: impl Fn(&str, &Device)) {
    for name in names {
        // A failing test's output ends with the device that it failed on.
        println!("on {name}");
        test(name, &device::open(name).unwrap_or_else(|error| panic!("{error:#}")));
    }
}

/// Runs the calling test again in a process of its own, and there runs `test`. It is for tests that
/// count something of the whole process, which the other tests would add to.
pub fn alone(test: impl FnOnce()) {
    const ALONE: &str = "BURN_ATEN_TEST_ALONE";
    if env::var_os(ALONE).is_some() {
        return test();
    }
    let this = thread::current();
    let name = this.name().expect("the harness names a test's thread after it");
    let mut command = Command::new(env::current_exe().unwrap());
    let child = command.args(["--exact", name]).env(ALONE, "1").output().unwrap();
    let report = String::from_utf8_lossy(&child.stdout);
    assert!(child.status.success() && report.contains(" 1 passed"), "{report}");
}

/// A tensor of 0, 1, 2, .. in row-major order, in which a misplaced element shows.
pub fn counting<const D: usize>(shape: [usize; D], device: &Device) -> Tensor<D> {
    from_fn(shape, device, |at| at as f32)
}

/// A tensor of scattered values between -4 and 4, the same on every device.
pub fn scattered<const D: usize>(shape: [usize; D], device: &Device) -> Tensor<D> {
    from_fn(shape, device, |at| 4.0 * (at as f64 * 12.9898 + 1.0).sin() as f32)
}

fn from_fn<const D: usize>(shape: [usize; D], device: &Device, f: fn(usize) -> f32) -> Tensor<D> {
    let values: Vec<f32> = (0..shape.iter().product::<usize>()).map(f).collect();
    Tensor::from_data(TensorData::new(values, shape), device)
}

/// The elements, in row-major order.
pub fn values<const D: usize, K: Kind>(x: Tensor<D, K>) -> Vec<f64> {
    let data = x.into_data();
    data.iter::<f64>().collect()
}

/// Asserts a tensor's shape, and its elements to single precision.
#[track_caller]
pub fn assert_is<const D: usize, K: Kind>(x: Tensor<D, K>, shape: [usize; D], want: &[f64]) {
    assert_eq!(x.dims(), shape);
    let got = values(x);
    let near = |(got, want): (&f64, &f64)| (got - want).abs() <= 1e-6 + 3e-5 * want.abs();
    assert!(
        got.len() == want.len() && got.iter().zip(want).all(near),
        "want {want:?}, got {got:?}"
    );
}

/// Asserts that a call was refused for lack of memory.
#[track_caller]
pub fn assert_out_of_memory<T>(result: Result<T, Error>) {
    let Err(refusal) = result else { panic!("it was accepted") };
    assert!(matches!(refusal.kind(), ErrorKind::OutOfMemory { .. }), "{refusal}");
}
