//! How the units of a device share out a task.

use burn_aten_ops::{Checked, shape::MAX_OPERANDS};

use super::{
    Launch, Planner, Program, Task, Traversal,
    walk::{Walk, count},
};

/// The widest load, in bytes.
const VECTOR_BYTES: usize = 16;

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
        if !self.is_small(task) {
            // Narrow chunks make deep tiles, so that as many bytes are in flight at any length.
            let values = self.limits.registers / task.inputs.len().next_power_of_two().max(2);
            program.depth = (values / program.width).max(1);
        }
        launch.parts = count(&launch.reduced).div_ceil(program.units * program.depth);
        self.push(launch)
    }

    /// A small task gains more from many units than from wide loads, so it gets chunks of one
    /// element. That also leaves fewer kernels to compile.
    pub(super) fn is_small(&self, task: &Task) -> bool {
        task.guide().layout.len() < self.limits.busy_units / 8
    }

    pub(super) fn widest(&self, task: &Task) -> usize {
        let fitting = (VECTOR_BYTES / task.guide().dtype.size()).min(self.limits.vector);
        if self.is_small(task) { 1 } else { fitting }
    }

    pub(super) fn width(&self, task: &Task, walk: &Walk) -> usize {
        let mut widths = (1..=self.widest(task).ilog2()).rev().map(|power| 1usize << power);
        widths.find(|&width| walk.has_vectors(task.guide_slot(), width)).unwrap_or(1)
    }

    /// A launch in which one cube takes each lane, a chunk per unit.
    pub(super) fn launch(
        &self,
        task: &Task,
        walk: &Walk,
        traversal: Traversal,
        width: usize,
    ) -> Checked<Launch> {
        let wide = self.limits.needs_wide_addresses(task.address_span())?;
        let (dtype, units) = (task.dtype(), self.limits.usual_cube());
        let (bindings, chunks) = (task.bind(walk, width), walk.chunked(width));
        // Not every device that has plane operations can shuffle 64 bits.
        let shuffles = task.folding.is_some() && dtype.size() == 4;
        let positions = task.positions.is_some().then(|| task.slots().count() - 1);
        let position_pitch = positions.filter(|_| width > 1).map(|slot| walk.inner().strides[slot]);
        let program = Program {
            traversal,
            dtype,
            units,
            width,
            depth: 1,
            lanes: if walk.across { width } else { 1 },
            plane: if shuffles { self.limits.plane } else { 1 },
            whole_planes: false,
            whole_cube: traversal == Traversal::Map,
            slots: bindings.slots,
            inputs: task.inputs.len(),
            outputs: task.outputs.len(),
            lane_outputs: task.lane_outputs.len(),
            positions,
            position_pitch: position_pitch
                .and_then(|pitch| [0, 1].iter().position(|&known| known == pitch)),
            picks: task.picks,
            states: 0,
            ragged: walk.ragged,
            cached_steps: 0,
            held: [false; MAX_OPERANDS],
            in_place: false,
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
            parts: 1,
            stored: 0,
            rounds: 1,
            extent: count(&walk.reduced),
            parameters: task.parameters.clone(),
        })
    }

    pub(super) fn push(&mut self, launch: Launch) -> Checked<()> {
        self.launches.push(Launch { grid: self.limits.grid_of(launch.cubes())?, ..launch });
        Ok(())
    }
}
