//! Checks and times one row.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, bail};
use burn::prelude::{Device, Tensor};
use burn::tensor::DType;
use burn_aten::pool;
use serde::Serialize;
use serde_json::json;

use super::calls::{Library, call};
use super::limits::Memory;
use super::operands::Source;
use super::row::{Class, Op, Precision, Row};
use super::timing::{Pace, Race, wakes_a_thread};
use super::worker::Worker;

/// The best seconds per call of whoever took part.
#[derive(Default, Serialize)]
pub struct Times {
    pub ours: Option<f64>,
    /// Ours, on a tenth of the elements.
    pub tenth: Option<f64>,
    pub stock: Option<f64>,
    pub torch: Option<f64>,
    pub torch_kept_memory: Option<f64>,
    pub torch_huge_pages: Option<f64>,
    /// This and the next three are the limits: the time that memory alone takes to move as many
    /// bytes as the row reads and writes.
    pub read: Option<f64>,
    pub copy_into_used: Option<f64>,
    pub copy_into_fresh: Option<f64>,
    pub device_copy: Option<f64>,
}

#[derive(Serialize)]
pub struct Measurement {
    pub label: String,
    #[serde(flatten)]
    pub row: Row,
    pub seconds: Times,
    /// Where our result is not PyTorch's.
    pub wrong: Option<String>,
    /// Stock Burn panics, or its result is not PyTorch's (without PyTorch: not ours).
    pub stock_differs: bool,
    pub wakes_a_thread: Option<bool>,
}

impl Measurement {
    /// PyTorch at its best.
    pub fn torch(&self) -> Option<f64> {
        let Times { torch, torch_kept_memory, torch_huge_pages, .. } = self.seconds;
        [torch, torch_kept_memory, torch_huge_pages].into_iter().flatten().reduce(f64::min)
    }

    pub fn over_torch(&self) -> Option<f64> {
        Some(self.torch()? / self.seconds.ours?)
    }

    pub fn over_stock(&self) -> Option<f64> {
        Some(self.seconds.stock? / self.seconds.ours?)
    }

    /// The time of the fastest plain read or copy of the row's bytes.
    pub fn limit(&self) -> Option<f64> {
        let Times { read, copy_into_used, copy_into_fresh, device_copy, .. } = self.seconds;
        [read, copy_into_used, copy_into_fresh, device_copy].into_iter().flatten().reduce(f64::min)
    }

    pub fn share_of_limit(&self) -> Option<f64> {
        Some(self.limit()? / self.seconds.ours?)
    }

    /// How many times as long ten times the elements take.
    pub fn growth(&self) -> Option<f64> {
        Some(self.seconds.ours? / self.seconds.tenth?)
    }
}

/// Everything that takes part in a run.
pub struct Bench {
    pub device: Device,
    /// The device computes on the calling thread and rayon's, with no queue between.
    pub immediate: bool,
    /// The device's tensors are in this machine's main memory.
    pub in_main_memory: bool,
    pub stock: bool,
    pub workers: Vec<Worker>,
    pub pace: Pace,
    pub source: Source,
    pub memory: RefCell<Memory>,
}

impl Bench {
    pub fn measure(&mut self, row: &Row) -> Result<Measurement> {
        match row.shape.len() {
            2 => self.measure_rank::<2>(row),
            3 => self.measure_rank::<3>(row),
            4 => self.measure_rank::<4>(row),
            rank => bail!("a row of rank {rank} cannot be run"),
        }
    }

    fn measure_rank<const D: usize>(&mut self, row: &Row) -> Result<Measurement> {
        let (pace, queue) = (self.pace, (!self.immediate).then_some(&self.device));
        let scaling = row.class == Class::Scaling;
        // The pool cannot hold the outputs of a scaling row. It is turned off, or else it would
        // speed up only the run on a tenth of the elements.
        let limit = pool::limit();
        if scaling {
            pool::set_limit(0);
        }
        let operands = self.source.operands::<D>(row);
        let ours = || call(Library::Ours, row, &operands);
        let stock = || call(Library::Stock, row, &operands);
        let taking_part = if scaling { 0 } else { self.workers.len() };
        let workers = &mut self.workers[..taking_part];

        // The calls that are checked also warm up: they compile kernels and let Burn tune its own.
        let samples = ours().samples()?;
        workers.iter_mut().try_for_each(|worker| worker.ask::<()>(json!({ "prepare": row })))?;
        // PyTorch computes these samples in float64.
        let reference: Option<Vec<Vec<f64>>> = workers
            .last_mut()
            .map(|worker| worker.ask(json!({ "reference": null })))
            .transpose()?;
        let wrong = reference.as_ref().and_then(|want| difference(row, &samples, want));
        let with_stock = self.stock && !scaling;
        // If stock Burn panics or fails on this row, it has no samples and is not timed.
        let stock_samples = if with_stock {
            catch_unwind(AssertUnwindSafe(|| stock().samples().ok())).ok().flatten()
        } else {
            None
        };
        let want = reference.as_ref().unwrap_or(&samples);
        let stock_differs = with_stock
            && stock_samples.as_ref().is_none_or(|got| difference(row, got, want).is_some());

        let mut seconds = Times::default();
        let mut race = Race::default();
        race.enter(&mut seconds.ours, move || pace.turn(queue, ours));
        if scaling {
            let mut row = row.clone();
            row.shape[0] = row.shape[0].div_ceil(10);
            let operands = self.source.operands::<D>(&row);
            race.enter(&mut seconds.tenth, move || {
                pace.turn(queue, || call(Library::Ours, &row, &operands))
            });
        }
        if matches!(row.class, Class::Large | Class::InCache) && !row.backward {
            let (bytes, memory) = (row.traffic(), &self.memory);
            if self.in_main_memory {
                memory.borrow_mut().reserve(bytes);
            }
            if !self.in_main_memory {
                let source = Tensor::<1>::ones([bytes / 8], (&self.device, DType::F32));
                self.device.sync()?;
                // Burn has no plain copy; an addition costs a GPU no more.
                let copy = move || source.clone().add_scalar(1.0);
                Pace::QUICK.turn(queue, &copy)?;
                race.enter(&mut seconds.device_copy, move || pace.turn(queue, &copy));
            } else if row.op.is_reduction() {
                race.enter(&mut seconds.read, move || {
                    pace.turn(None, || memory.borrow().read(bytes))
                });
            } else {
                let used = move || memory.borrow_mut().copy_into_used(bytes / 2);
                let fresh = move || memory.borrow().copy_into_fresh(bytes / 2);
                race.enter(&mut seconds.copy_into_fresh, move || pace.turn(None, fresh));
                race.enter(&mut seconds.copy_into_used, move || pace.turn(None, used));
            }
        }
        let places =
            [&mut seconds.torch, &mut seconds.torch_kept_memory, &mut seconds.torch_huge_pages];
        for (worker, best) in workers.iter_mut().zip(places) {
            race.enter(best, move || worker.ask(json!({ "turn": pace })));
        }
        if stock_samples.is_some() {
            race.enter(&mut seconds.stock, move || pace.turn(queue, stock));
        }
        race.run(pace.rounds, pace.allowance)?;
        pool::set_limit(limit);

        let small = self.immediate && matches!(row.class, Class::Tiny | Class::View);
        let wakes_a_thread = small.then(|| wakes_a_thread(|| drop(ours()))).flatten();
        let (label, row) = (row.label(), row.clone());
        Ok(Measurement { label, row, seconds, wrong, stock_differs, wakes_a_thread })
    }
}

/// The first sample that is off by more than rounding explains. Indices must be equal.
fn difference(row: &Row, got: &[Vec<f64>], want: &[Vec<f64>]) -> Option<String> {
    if !got.iter().map(Vec::len).eq(want.iter().map(Vec::len)) {
        return Some("the results differ in number or in size".to_owned());
    }
    let (relative, least) = match row.dtype {
        _ if matches!(row.op, Op::Argmax | Op::MaxWithIndices | Op::MinWithIndices) => (0.0, 0.0),
        Precision::F32 => (1e-4, 0.0),
        Precision::F16 => (4e-3, 1e-7),
        Precision::Bf16 => (3e-2, 0.0),
    };
    got.iter().zip(want).enumerate().find_map(|(result, (got, want))| {
        // A small element may be the difference of larger ones, and carry their error.
        let typical = want.iter().map(|value| value.abs()).sum::<f64>() / want.len() as f64;
        let close = |(got, want): &(&f64, &f64)| {
            (*got - *want).abs() <= relative * (want.abs() + typical) + least
        };
        let (got, want) = got.iter().zip(want).find(|pair| !close(pair))?;
        Some(format!("result {result} has {got} where PyTorch has {want}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_passes_and_mistakes_do_not() {
        let differs = |op, got: &[f64]| {
            difference(&Row::new(op, &[1], &[2, 2]), &[got.to_vec()], &[vec![1.0, 50_000.0]])
                .is_some()
        };
        assert!(!differs(Op::Softmax, &[1.0, 50_001.0]));
        assert!(differs(Op::Argmax, &[1.0, 50_001.0]));
        assert!(differs(Op::Softmax, &[1.0, 50_100.0]));
        assert!(differs(Op::Softmax, &[f64::NAN, 50_000.0]));
        assert!(differs(Op::Softmax, &[1.0]));
    }
}
