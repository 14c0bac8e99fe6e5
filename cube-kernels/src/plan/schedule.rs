//! How the units of a device share out a task.

use burn_aten_ops::Checked;

use super::{
    Binding, Launch, Planner, Program, Slot, Storage, Task, Traversal,
    task::Folding,
    walk::{Walk, count},
};
use crate::number::bits_dtype;

/// The widest load, in bytes.
const VECTOR_BYTES: usize = 16;

/// How many neighbouring elements the units of a cube read together, where there are as many.
const COALESCED: usize = 32;

/// A unit with more tiles than this would lose accuracy in its running sum.
const MOST_ROUNDS: usize = 256;

/// A part with fewer tiles per unit than this would spend its time merging states.
const FEWEST_ROUNDS: usize = 4;

/// How many stored states a unit may have to merge.
const MOST_MERGES: usize = 32;

impl Planner<'_> {
    /// Adds the launches of `task`.
    pub(crate) fn schedule(&mut self, task: Task) -> Checked<()> {
        let task = &task;
        if task.shape().contains(&0) {
            return Ok(());
        }
        if let Some(folding) = task.folding {
            return self.fold(task, folding);
        }
        let mut walk = task.flat_walk();
        // A long run of odd length is a body of whole vectors and a short tail.
        let (len, widest) = (walk.reduced[0].len, self.widest(task));
        let long = len >= self.limits.busy_units.max(widest);
        if walk.reduced.len() == 1 && long && !len.is_multiple_of(widest) {
            let tail = walk.split_off(len - len % widest);
            self.map(task, &tail)?;
        }
        self.map(task, &walk)
    }

    fn map(&mut self, task: &Task, walk: &Walk) -> Checked<()> {
        let mut launch = self.launch(task, walk, Traversal::Map, self.width(task, walk))?;
        let program = &mut launch.program;
        program.depth = self.depth(task, self.limits.registers / 4, program.width);
        launch.parts = count(&launch.reduced).div_ceil(program.units * program.depth);
        self.push(launch)
    }

    fn fold(&mut self, task: &Task, Folding { dims, words }: Folding) -> Checked<()> {
        let walk = task.walk(dims);
        let width = self.width(task, &walk);
        let mut launch = self.launch(task, &walk, Traversal::Streamed, width)?;
        let (lanes, steps) = (count(&launch.kept), count(&launch.reduced));
        // Only this rounded length decides what is compiled.
        let span = steps.next_power_of_two();
        let depth = self.depth(task, self.limits.registers / 2, width);

        let mut units = launch.program.units;
        let (fewest, most) = match walk.across {
            true => (1, (units / lanes.next_power_of_two().min(COALESCED)).max(1)),
            false => (span.min((COALESCED / width).max(8)), units),
        };
        let mut team = (span / depth).max(fewest).min(most);

        let inputs = launch.reads.len().next_power_of_two();
        let room = (self.limits.registers / inputs / width).max(1);
        let largest = if walk.across { most } else { self.limits.largest_cube() };
        let resident = !task.outputs.is_empty() && span <= largest * room;
        if resident {
            team = team.max(span / room);
            units = units.max(team);
        }
        let depth = if resident { span / team } else { depth.min(span / team) };

        let tiles = steps.div_ceil(team * depth);
        let spare = self.limits.busy_units / (lanes * team).next_multiple_of(units);
        let wanted = if self.is_small(task) { 1 } else { spare.max(tiles.div_ceil(MOST_ROUNDS)) };
        let parts = wanted.min(tiles / FEWEST_ROUNDS).clamp(1, team * MOST_MERGES);

        launch.program = Program { units, depth, ..launch.program };
        launch.team = team;
        launch.spacing = if walk.across { units / team } else { 1 };
        launch.parts = parts;
        launch.rounds = tiles.div_ceil(parts);
        if parts > 1 {
            return self.split(launch, words);
        }
        if resident {
            launch.program.traversal = Traversal::Resident;
        }
        self.push(launch)
    }

    /// Adds `whole` as two launches, with the states of its parts stored in between.
    fn split(&mut self, whole: Launch, words: usize) -> Checked<()> {
        let states = count(&whole.kept) * whole.program.lanes * whole.parts;
        let storage = Storage { dtype: bits_dtype(whole.program.dtype), width: 1 };
        let stored = Binding { buffer: self.allocate(states * words, storage.dtype)?, storage };

        let mut finish = Launch { stored: whole.parts, ..whole };
        let mut program = Program { traversal: Traversal::Partial, ..finish.program };
        program.slots[program.inputs..].fill(Slot::Unbound);
        self.push(Launch { program, writes: vec![stored], ..finish.clone() })?;

        finish.program.traversal = Traversal::Finish;
        finish.program.states = finish.reads.len();
        finish.reads.push(stored);
        if program.outputs == 0 {
            finish.parts = 1;
        }
        self.push(finish)
    }

    /// Small tasks gain more from many units than from wide loads, and share fewer kernels.
    fn is_small(&self, task: &Task) -> bool {
        task.guide().layout.len() < self.limits.busy_units / 8
    }

    fn widest(&self, task: &Task) -> usize {
        let fitting = (VECTOR_BYTES / task.guide().dtype.size()).min(self.limits.vector);
        if self.is_small(task) { 1 } else { fitting }
    }

    fn width(&self, task: &Task, walk: &Walk) -> usize {
        let mut widths = (1..=self.widest(task).ilog2()).rev().map(|power| 1usize << power);
        widths.find(|&width| walk.has_vectors(task.guide_slot(), width)).unwrap_or(1)
    }

    /// Narrow chunks make deep tiles, so that as many bytes are in flight at any length.
    fn depth(&self, task: &Task, values: usize, width: usize) -> usize {
        if self.is_small(task) { 1 } else { (values / width).max(1) }
    }

    /// A launch in which one cube takes each lane, a chunk per unit.
    pub(super) fn launch(
        &self,
        task: &Task,
        walk: &Walk,
        traversal: Traversal,
        width: usize,
    ) -> Checked<Launch> {
        let wide = self.limits.needs_wide_addresses(task.span())?;
        let (dtype, units) = (task.dtype(), self.limits.usual_cube());
        let (bindings, chunks) = (task.bind(walk, width), walk.chunked(width));
        let program = Program {
            traversal,
            dtype,
            units,
            width,
            depth: 1,
            lanes: if walk.across { width } else { 1 },
            // Not every device that has plane operations can shuffle 64 bits.
            planes: task.folding.is_some() && self.limits.plane > 1 && dtype.size() == 4,
            slots: bindings.slots,
            inputs: task.inputs.len(),
            outputs: task.outputs.len(),
            lane_outputs: task.lane_outputs.len(),
            positions: task.positions.is_some().then(|| task.slots().count() - 1),
            states: 0,
        };
        Ok(Launch {
            kernel: task.kernel.clone(),
            program,
            wide,
            grid: [1; 3],
            reads: bindings.reads,
            writes: bindings.writes,
            kept: chunks.kept,
            reduced: chunks.reduced,
            offsets: walk.offsets,
            pitches: walk.inner().strides,
            team: units,
            spacing: 1,
            plane: self.limits.plane,
            parts: 1,
            stored: 0,
            rounds: 1,
            extent: count(&walk.reduced),
            parameters: task.parameters.clone(),
        })
    }

    pub(super) fn push(&mut self, launch: Launch) -> Checked<()> {
        let groups = count(&launch.kept).div_ceil(launch.program.units / launch.team);
        self.launches.push(Launch { grid: self.limits.grid_of(groups * launch.parts)?, ..launch });
        Ok(())
    }
}
