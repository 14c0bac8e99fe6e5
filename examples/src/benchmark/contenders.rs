//! Who takes part. The report has a column for whatever is listed here.

use std::{env, process::Command};

use anyhow::Result;
use burn_aten_bench::{
    options::Options,
    torch::{Allocator, Torch},
    worker::Worker,
};

use super::protocol::{Role, Task};

pub const OURS: &str = "ours";
pub const TORCH: &str = "PyTorch";
const ONNX: &str = "ONNX Runtime";
pub const STOCK: &str = "stock";
pub const DECORATED: &str = "decorated";

pub struct Contender<'a> {
    pub name: &'static str,
    /// A column shows the best of the contenders that name it.
    pub column: &'static str,
    /// It keeps its weights in the dtype of their file. It only decodes, and gets a row of its own.
    pub stored: bool,
    program: Program<'a>,
}

enum Program<'a> {
    /// This program, with these values for `--worker` and `--device`.
    Burn {
        ops: &'static str,
        device: &'a str,
    },
    Torch(&'a Torch, &'static Allocator),
}

/// Whether stock Burn's code also runs on the decorator, which is over Flex.
pub fn has_decorator(options: &Options) -> bool {
    cfg!(feature = "remote") && options.device.device == "flex"
}

/// Ours come first. The first that is not ours is the reference, whose outputs all must match.
pub fn contenders<'a>(
    options: &'a Options,
    torch: Option<&'a Torch>,
    has_exports: bool,
) -> Vec<Contender<'a>> {
    let device = options.device.device.as_str();
    let burn = |name, column, ops| Contender {
        name,
        column,
        stored: false,
        program: Program::Burn { ops, device },
    };
    let mut all = vec![
        burn("ours", OURS, "ours"),
        Contender { stored: true, ..burn("ours with stored weights", OURS, "ours") },
    ];
    if let Some(torch) = torch {
        all.extend(torch.allocators().iter().map(|allocator| Contender {
            name: allocator.name,
            column: TORCH,
            stored: false,
            program: Program::Torch(torch, allocator),
        }));
    }
    if let Some(torch) = torch.filter(|_| has_exports && options.in_main_memory()) {
        let program = Program::Torch(torch, &torch.allocators()[0]);
        all.push(Contender { name: ONNX, column: ONNX, stored: false, program });
    }
    if !options.no_stock {
        all.push(burn("stock Burn", STOCK, "stock"));
    }
    if has_decorator(options) {
        let program = Program::Burn { ops: "stock", device: DECORATED };
        all.push(Contender { program, ..burn("the decorator", DECORATED, "stock") });
    }
    all
}

impl Contender<'_> {
    pub fn takes_part(&self, task: Task) -> bool {
        match self.column {
            _ if self.stored => task == Task::Decode,
            OURS => !task.uses_built_in_encoder(),
            TORCH => true,
            ONNX => task == Task::Exported,
            _ => task != Task::Exported,
        }
    }

    pub fn role(&self) -> Role {
        if self.column == ONNX { Role::OnnxRuntime } else { Role::Eager }
    }

    /// Starts a fresh worker, with as many threads as this process has.
    pub fn spawn(&self) -> Result<Worker> {
        match self.program {
            Program::Torch(torch, allocator) => torch.spawn(allocator),
            Program::Burn { ops, device } => {
                let threads = rayon::current_num_threads().to_string();
                let mut command = Command::new(env::current_exe()?);
                command.args(["--worker", ops, "--device", device, "--threads", threads.as_str()]);
                command.args(self.stored.then_some("--stored"));
                Worker::spawn(self.name, &mut command)
            }
        }
    }
}
