//! How the units of a device share out a task.

use burn_aten_ops::{DType, ErrorKind, plan::Checked};

use super::{
    Binding, Launch, Op, Planner, Program, SLOTS, STATE_VALUES, Stage, Storage, TILE_SIDE, X, Y,
    limits::NARROW_SPAN,
    task::{Task, Walk, count},
};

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
    pub(super) fn schedule(&mut self, task: &Task) -> Checked<()> {
        if task.shape.contains(&0) {
            return Ok(());
        }
        if task.op.folds() {
            return self.fold(task);
        }
        let mut walk = task.walk((0..task.shape.len()).collect());
        walk.across = false;
        if let Some(squares) = transposed(task, &walk) {
            let mut launch = self.launch(task, &squares, Stage::Transpose, 1)?;
            launch.parts =
                squares.reduced.iter().map(|side| side.len.div_ceil(TILE_SIDE)).product();
            return self.push(launch);
        }
        // A long run of odd length is a body of whole vectors and a short tail.
        let (len, widest) = (walk.reduced[0].len, self.widest(task));
        let long = len >= self.limits.busy_units.max(widest);
        if walk.reduced.len() == 1 && long && !len.is_multiple_of(widest) {
            let tail = walk.split_off(len - len % widest);
            self.map(task, &tail)?;
        }
        self.map(task, &walk)
    }

    /// Adds the launch that copies one value per lane to its place.
    pub(super) fn scatter(&mut self, task: &Task) -> Checked<()> {
        if task.shape.contains(&0) {
            return Ok(());
        }
        let launch = self.launch(task, &task.walk(task.dims), Stage::Scatter, 1)?;
        self.push(Launch { team: 1, ..launch })
    }

    fn map(&mut self, task: &Task, walk: &Walk) -> Checked<()> {
        let mut launch = self.launch(task, walk, Stage::Map, self.width(task, walk))?;
        let program = &mut launch.program;
        program.depth = self.depth(task, self.limits.registers / 4, program.width);
        launch.parts = count(&launch.reduced).div_ceil(program.units * program.depth);
        self.push(launch)
    }

    fn fold(&mut self, task: &Task) -> Checked<()> {
        let walk = task.walk(task.dims);
        let width = self.width(task, &walk);
        let mut launch = self.launch(task, &walk, Stage::Streamed, width)?;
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
        let resident = !task.op.reduces() && span <= largest * room;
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
            return self.split(task, &walk, launch);
        }
        if resident {
            launch.program.stage = Stage::Resident;
        }
        self.push(launch)
    }

    /// Adds `whole` as two launches, with the states of its parts stored in between.
    fn split(&mut self, task: &Task, walk: &Walk, whole: Launch) -> Checked<()> {
        let states = count(&whole.kept) * whole.program.lanes * whole.parts;
        let index = if whole.wide { DType::U64 } else { DType::U32 };
        let buffers = [(states * STATE_VALUES, whole.program.dtype), (states, index)];
        let mut stored = Vec::new();
        for &(len, dtype) in &buffers[..1 + usize::from(task.op.is_indexed())] {
            let storage = Storage { dtype, width: 1 };
            stored.push(Binding { buffer: self.allocate(len, dtype)?, storage });
        }

        let mut finish = Launch { stored: whole.parts, ..whole };
        let operands = task.bind(walk, finish.program.width, Y).operands;
        let program = Program { stage: Stage::Partial, operands, ..finish.program };
        self.push(Launch { program, writes: stored.clone(), ..finish.clone() })?;

        finish.program.stage = Stage::Finish;
        finish.program.states = finish.reads.len();
        finish.reads.extend(stored);
        if task.op.reduces() {
            finish.parts = 1;
        }
        self.push(finish)
    }

    /// Small tasks gain more from many units than from wide loads, and share fewer kernels.
    fn is_small(&self, task: &Task) -> bool {
        task.shape.iter().product::<usize>() < self.limits.busy_units / 8
    }

    fn widest(&self, task: &Task) -> usize {
        let fitting = (VECTOR_BYTES / task.guiding().dtype.size()).min(self.limits.vector);
        if self.is_small(task) { 1 } else { fitting }
    }

    fn width(&self, task: &Task, walk: &Walk) -> usize {
        let mut widths = (1..=self.widest(task).ilog2()).rev().map(|power| 1usize << power);
        widths.find(|&width| walk.has_vectors(task.guide(), width)).unwrap_or(1)
    }

    /// Narrow chunks make deep tiles, so that as many bytes are in flight at any length.
    fn depth(&self, task: &Task, values: usize, width: usize) -> usize {
        if self.is_small(task) { 1 } else { (values / width).max(1) }
    }

    /// A launch in which one cube takes each lane, a chunk per unit.
    fn launch(&self, task: &Task, walk: &Walk, stage: Stage, width: usize) -> Checked<Launch> {
        let span = task.span();
        let wide = span > u128::from(NARROW_SPAN) || !self.limits.narrow_addresses;
        if wide && !self.limits.wide_addresses {
            let (what, found) = ("the number of elements on this device", span.to_string());
            return Err(ErrorKind::TooLarge { what, found, limit: NARROW_SPAN });
        }
        let (dtype, units) = (task.dtype(), self.limits.usual_cube());
        let (bindings, chunks) = (task.bind(walk, width, SLOTS), walk.chunked(width));
        let program = Program {
            op: task.op,
            stage,
            dtype,
            units,
            width,
            depth: 1,
            lanes: if walk.across { width } else { 1 },
            // Not every device that has plane operations can shuffle 64 bits.
            planes: task.op.folds() && self.limits.plane > 1 && dtype.size() == 4,
            operands: bindings.operands,
            states: 0,
        };
        Ok(Launch {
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
            parameter: task.parameter,
        })
    }

    fn push(&mut self, launch: Launch) -> Checked<()> {
        let groups = count(&launch.kept).div_ceil(launch.program.units / launch.team);
        self.launches.push(Launch { grid: self.limits.fold(groups * launch.parts)?, ..launch });
        Ok(())
    }
}

/// If a copy's input and output are densest along different loops, and both are long enough to
/// half fill a square: the walk whose lanes are those two loops, the output's first.
fn transposed(task: &Task, walk: &Walk) -> Option<Walk> {
    let loops = walk.reduced.iter().enumerate().filter(|(_, each)| each.strides[X] != 0);
    let (densest, _) = loops.min_by_key(|(_, each)| each.strides[X].unsigned_abs())?;
    let sides = [walk.reduced[0], walk.reduced[densest]];
    let pays = task.op == Op::Copy
        && sides[0].strides[X].unsigned_abs() > sides[1].strides[X].unsigned_abs()
        && sides.iter().all(|side| side.len >= TILE_SIDE / 2);
    pays.then(|| {
        let mut kept = walk.reduced.clone();
        kept.remove(densest);
        kept.remove(0);
        if kept.is_empty() {
            kept.clone_from(&walk.kept);
        }
        Walk { kept, reduced: sides.into(), offsets: walk.offsets, across: false }
    })
}
