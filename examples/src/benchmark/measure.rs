//! Checks, times and profiles one case.

use anyhow::{Context, Result};
use burn_aten_bench::{
    limits::Memory,
    options::Options,
    profile::Profile,
    timing::{Pace, Race},
    worker::Worker,
};
use serde::Serialize;

use super::{
    agreement::{Agreement, Rule},
    catalog::Case,
    contenders::{Contender, OURS, TORCH},
    protocol::{Job, Request, Task, Weights},
};

/// A turn starts no more runs after this many seconds.
const TURN: f64 = 0.4;
/// The seconds that a contender may take for each round. A slower one sits out the last rounds.
const ALLOWANCE: f64 = 1.5;

/// The figures of one contender. Times are for one pass through the model.
#[derive(Clone, Default, Serialize)]
pub struct Entry {
    pub name: &'static str,
    pub column: &'static str,
    pub seconds: Option<f64>,
    /// The most bytes in main memory before the model was loaded, and by the end of the last turn.
    pub memory_at_start: Option<u64>,
    pub peak_memory: Option<u64>,
    /// How its outputs compare with those of the row's reference.
    pub agreement: Agreement,
    /// In decoding on Burn, the weights that each token reads.
    pub weights: Option<Weights>,
    /// For ours, the seconds that a plain read of as many bytes takes.
    pub read: Option<f64>,
    pub profile: Option<Profile>,
}

/// One line of the report.
#[derive(Serialize)]
pub struct Row {
    pub label: String,
    pub task: Task,
    /// The tokens of one run.
    pub tokens: usize,
    /// Whether ours keeps its weights in the dtype of their file. The others always have f32.
    pub stored: bool,
    /// Whose outputs the others were held against.
    pub reference: &'static str,
    pub entries: Vec<Entry>,
}

impl Row {
    /// The fastest entry of a column.
    pub fn best(&self, column: &str) -> Option<&Entry> {
        fastest(&self.entries, column).map(|at| &self.entries[at])
    }

    /// The entry of a column with the lowest peak.
    pub fn leanest(&self, column: &str) -> Option<&Entry> {
        let entries = self.entries.iter().filter(|entry| entry.column == column);
        entries.min_by_key(|entry| entry.peak_memory)
    }

    /// How many times as fast as a column ours is.
    pub fn speedup(&self, column: &str) -> Option<f64> {
        self.ratio(OURS, column)
    }

    /// How many times as fast as the column `other` the column `this` is.
    pub fn ratio(&self, this: &str, other: &str) -> Option<f64> {
        Some(self.best(other)?.seconds? / self.best(this)?.seconds?)
    }

    /// The peak memory of the column `this` over that of the column `other`.
    pub fn memory_ratio(&self, this: &str, other: &str) -> Option<f64> {
        Some(self.leanest(this)?.peak_memory? as f64 / self.leanest(other)?.peak_memory? as f64)
    }

    pub fn share_of_bandwidth(&self) -> Option<f64> {
        let ours = self.best(OURS)?;
        Some(ours.read? / ours.seconds?)
    }

    pub fn disagreement(&self) -> Option<String> {
        self.entries.iter().find_map(|entry| {
            let (mistake, what) = (entry.agreement.mistake.as_ref()?, Rule::of(self.task).what);
            Some(format!("{what} of {} differ from {}: {mistake}", entry.name, self.reference))
        })
    }
}

pub struct Bench<'a> {
    pub options: &'a Options,
    pub contenders: &'a [Contender<'a>],
    pub rounds: usize,
}

impl Bench<'_> {
    /// The case's row, and another for each contender with stored weights.
    pub fn measure(&self, case: &Case, job: &Job) -> Result<Vec<Row>> {
        let takes_part = |contender: &&Contender| contender.takes_part(job.task);
        let contenders: Vec<&Contender> = self.contenders.iter().filter(takes_part).collect();
        let mut workers =
            contenders.iter().map(|contender| contender.spawn()).collect::<Result<Vec<_>>>()?;
        let mut entries = (contenders.iter().zip(&mut workers))
            .map(|(contender, worker)| load(contender, worker, job))
            .collect::<Result<Vec<_>>>()?;

        let reference = check(job.task, &mut workers, &mut entries)?;
        self.race(job, &mut workers, &mut entries)?;
        for (entry, worker) in entries.iter_mut().zip(&workers) {
            entry.peak_memory = worker.peak_memory();
        }
        // Behind a queue, the time of a call is not the time of its work.
        if self.options.immediate() {
            profile(job, &mut workers, &mut entries)?;
        }

        let (task, tokens) = (job.task, job.ids.concat().len());
        let row = |label, stored, entries| Row { label, task, tokens, stored, reference, entries };
        let mut rows = vec![row(case.label.clone(), false, Vec::new())];
        for (contender, entry) in contenders.iter().zip(&entries) {
            if contender.stored {
                let dtype = &entry.weights.as_ref().context("the weights are unknown")?.dtype;
                let label = format!("{}, our {dtype} against f32", case.label);
                let torch = entries.iter().filter(|entry| entry.column == TORCH);
                rows.push(row(label, true, std::iter::once(entry).chain(torch).cloned().collect()));
            } else {
                rows[0].entries.push(entry.clone());
            }
        }
        Ok(rows)
    }

    /// Takes everyone's best time in turns, and that of reading our weights in the same turns.
    fn race(&self, job: &Job, workers: &mut [Worker], entries: &mut [Entry]) -> Result<()> {
        let (rounds, turn) = if self.options.quick { (1, 0.0) } else { (self.rounds, TURN) };
        let to_read = |entry: &Entry| {
            let applies = entry.column == OURS && self.options.in_main_memory();
            entry.weights.as_ref().filter(|_| applies).map(|weights| weights.bytes)
        };
        let mut memory = Memory::default();
        memory.reserve(entries.iter().filter_map(to_read).max().unwrap_or(0));

        let (memory, mut race) = (&memory, Race::default());
        for (entry, worker) in entries.iter_mut().zip(workers) {
            let bytes = to_read(entry);
            race.enter(&mut entry.seconds, move || {
                Ok(worker.ask::<f64>(Request::Turn(turn))? / job.steps as f64)
            });
            if let Some(bytes) = bytes {
                race.enter(&mut entry.read, move || Pace::CPU.turn(None, || memory.read(bytes)));
            }
        }
        race.run(rounds, ALLOWANCE * rounds as f64)
    }
}

fn load(contender: &Contender, worker: &mut Worker, job: &Job) -> Result<Entry> {
    worker.greeting()?;
    let memory_at_start = worker.peak_memory();
    let weights: Option<Weights> = worker.ask(job.with_role(contender.role()))?;
    let Contender { name, column, .. } = *contender;
    Ok(Entry { name, column, memory_at_start, weights, ..Entry::default() })
}

/// Compares everyone's first runs, which also warm them up. Gives the name of the reference: the
/// first that is not ours, if there is one.
fn check(task: Task, workers: &mut [Worker], entries: &mut [Entry]) -> Result<&'static str> {
    let rule = Rule::of(task);
    let mut outputs: Vec<Vec<f64>> = vec![Vec::new(); workers.len()];
    for (worker, output) in workers.iter_mut().zip(&mut outputs) {
        for _ in 0..rule.runs {
            // JSON has only null for a number that is not finite.
            let values: Vec<Option<f64>> = worker.ask(Request::Run)?;
            output.extend(values.into_iter().map(|value| value.unwrap_or(f64::NAN)));
        }
    }
    let reference = entries.iter().position(|entry| entry.column != OURS).unwrap_or(0);
    for (entry, output) in entries.iter_mut().zip(&outputs) {
        entry.agreement = rule.compare(output, &outputs[reference]);
    }
    Ok(entries[reference].name)
}

/// Profiles ours and the fastest PyTorch, in runs of their own since profiling takes time.
fn profile(job: &Job, workers: &mut [Worker], entries: &mut [Entry]) -> Result<()> {
    let torch = fastest(entries, TORCH);
    for (at, (entry, worker)) in entries.iter_mut().zip(workers).enumerate() {
        if entry.column == OURS || Some(at) == torch {
            let mut profile: Profile = worker.ask(Request::Profile)?;
            for seconds in profile.operators.values_mut().chain([&mut profile.total]) {
                *seconds /= job.steps as f64;
            }
            entry.profile = Some(profile);
        }
    }
    Ok(())
}

fn fastest(entries: &[Entry], column: &str) -> Option<usize> {
    let of_column = entries.iter().enumerate().filter(|(_, entry)| entry.column == column);
    let times = of_column.filter_map(|(at, entry)| Some((at, entry.seconds?)));
    times.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(at, _)| at)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(column: &'static str, seconds: f64, loss: f64) -> Entry {
        let agreement = Rule::of(Task::Train).compare(&[loss], &[2.0]);
        Entry { name: column, column, seconds: Some(seconds), agreement, ..Entry::default() }
    }

    fn row(our_loss: f64) -> Row {
        let entries =
            vec![entry(OURS, 1.0, our_loss), entry(TORCH, 3.0, 2.0), entry(TORCH, 2.0, 2.0)];
        Row {
            label: String::new(),
            task: Task::Train,
            tokens: 1,
            stored: false,
            reference: TORCH,
            entries,
        }
    }

    #[test]
    fn ours_is_held_against_the_fastest_process() {
        assert_eq!(row(2.0).speedup(TORCH), Some(2.0));
    }

    #[test]
    fn a_wrong_output_names_its_contender() {
        assert_eq!(row(2.0).disagreement(), None);
        assert_eq!(
            row(2.5).disagreement().as_deref(),
            Some("the first three losses of ours differ from PyTorch: value 0 is 2.5, not 2")
        );
    }
}
