//! Exported programs. `scripts/make_exports.py` wrote the archives, and PyTorch's answers beside them.

mod archives;
mod editing;
mod inputs;
mod runs;
mod training;

use std::io::Cursor;

use burn::tensor::Device;
use burn_aten::{
    export::{Archive, Error, Options, Program},
    registry::{AnyTensor, Value},
};
use burn_aten_cli::exported::tensor_file;

/// An archive and its answers. They are built in, so the binary can travel.
#[derive(Clone, Copy)]
struct Fixture {
    name: &'static str,
    archive: &'static [u8],
    answers: &'static [u8],
}

macro_rules! fixtures {
    ($($constant:ident $name:literal,)*) => {$(
        const $constant: Fixture = Fixture {
            name: $name,
            archive: include_bytes!(concat!("../../../fixtures/exports/", $name, ".pt2")),
            answers: include_bytes!(concat!("../../../fixtures/exports/", $name, ".safetensors")),
        };
    )*};
}

fixtures! {
    AWKWARD "awkward",
    BERT "bert",
    CUSTOM "custom",
    FUNCTIONALIZED "functionalized",
    LLAMA "llama",
    SPELLED "spelled",
    STATEFUL "stateful",
}

const REFUSED: &[u8] = include_bytes!("../../../fixtures/exports/refused.pt2");

type Tensors = Vec<(String, AnyTensor)>;

impl Fixture {
    fn load(self, device: &Device) -> Program {
        load(self.archive, device, &Options::new()).unwrap()
    }

    /// The answers whose names start with `prefix`, without that.
    fn tensors(self, prefix: &str, device: &Device) -> Tensors {
        let all = tensor_file::parse(self.answers, device).unwrap().into_iter();
        all.filter_map(|(name, x)| Some((name.strip_prefix(prefix)?.to_owned(), x))).collect()
    }

    fn inputs(self, run: usize, device: &Device) -> Tensors {
        self.tensors(&format!("{run}/input/"), device)
    }

    /// Makes one of PyTorch's runs, and asserts its outputs.
    fn check_run(self, program: &Program, run: usize, device: &Device) {
        let outputs = program.run(self.inputs(run, device)).unwrap();
        let wanted = self.tensors(&format!("{run}/output/"), &Device::flex());
        assert_eq!(outputs.len(), wanted.len());
        for (got, (position, want)) in outputs.into_iter().zip(wanted) {
            let what = format!("{}, run {run}, output {position}", self.name);
            match got {
                Value::Tensor(got) => {
                    assert_eq!((got.shape(), got.dtype()), (want.shape(), want.dtype()), "{what}");
                    assert_close(&numbers(got), &numbers(want), &what);
                }
                Value::Int(got) => assert_eq!([got as f64], numbers(want)[..], "{what}"),
                other => panic!("{what} is {other:?}"),
            }
        }
    }

    /// Makes all of them, one after the other.
    fn check_runs(self, program: &Program, device: &Device) {
        let runs = (0..).take_while(|&run| !self.inputs(run, &Device::flex()).is_empty());
        assert!(runs.map(|run| self.check_run(program, run, device)).count() > 0);
    }
}

fn load(archive: &[u8], device: &Device, options: &Options) -> Result<Program, Error> {
    Archive::from_reader(Cursor::new(archive.to_vec()))?.load(device, options)
}

fn numbers(x: AnyTensor) -> Vec<f64> {
    x.into_data().unwrap().iter::<f64>().collect()
}

/// Each element may be off by a small part of the largest.
#[track_caller]
fn assert_close(got: &[f64], want: &[f64], what: &str) {
    let allowed: f64 =
        2e-6 + 5e-5 * want.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
    assert!(allowed.is_finite(), "{what}: an infinity in {want:?} would let anything pass");
    let is_close = |(got, want): (&f64, &f64)| (got - want).abs() <= allowed;
    assert!(
        got.len() == want.len() && got.iter().zip(want).all(is_close),
        "{what}: want {want:?}, got {got:?}"
    );
}
