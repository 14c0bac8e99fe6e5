//! How the units of a device share out the lanes of a task that folds.

use burn_aten_ops::{Checked, shape::Axis};

use super::{
    Binding, Launch, Planner, Program, Slot, Storage, Task, Traversal,
    task::Folding,
    walk::{Walk, count},
};
use crate::number::bits_dtype;

/// How many neighbouring elements the units of a cube read together, where there are as many.
const COALESCED: usize = 32;

/// How many wide chunks a unit needs in flight to keep the memory busy.
const CHUNKS_IN_FLIGHT: usize = 4;

/// A unit with more tiles than this would lose accuracy in its running sum.
const MOST_ROUNDS: usize = 256;

/// A unit with fewer tiles than this would spend its time merging states.
const FEWEST_ROUNDS: usize = 4;

/// How many stored states a unit may have to merge.
const MOST_MERGES: usize = 32;

/// A lane is cached only if one in this many of its chunks fits. The cache takes the shared memory
/// that would let other cubes run beside this one.
const LEAST_CACHED_SHARE: usize = 3;

/// The shared memory that a cube takes beyond what it declares.
const RESERVED_BYTES: usize = 1024;

/// The least and the greatest team that a task may have.
#[derive(Clone, Copy)]
struct Teams {
    least: usize,
    greatest: usize,
}

impl Planner<'_> {
    /// Adds the launches of a task that folds.
    pub(super) fn fold(&mut self, task: &Task, Folding { dims, words }: Folding) -> Checked<()> {
        let mut walk = task.walk(dims);
        walk.ragged = self.ragged_slot(task, &walk);
        let width = if walk.ragged.is_some() { self.widest(task) } else { self.width(task, &walk) };
        let mut launch = self.launch(task, &walk, Traversal::Streamed, width)?;
        launch.program.held = std::array::from_fn(|slot| is_large(&launch, slot));
        let teams = Self::teams(&launch, &walk);

        let resident = self.resident(task, &launch, teams, walk.across);
        let cached = || self.cached(task, &launch).filter(|_| !walk.across);
        let mut launch =
            resident.or_else(cached).unwrap_or_else(|| self.streamed(task, &launch, teams));
        if walk.across {
            launch.spacing = launch.program.units / launch.team;
        }
        if self.fills_device(task) && launch.spacing == 1 {
            launch.program.whole_planes = (2..=launch.team).contains(&launch.program.plane);
            launch.program.whole_cube = launch.team == launch.program.units;
        }
        let tiles = count(&launch.reduced).div_ceil(launch.team * launch.program.depth);
        launch.rounds = tiles.div_ceil(launch.parts);
        if launch.parts > 1 { self.split(launch, words) } else { self.push(launch) }
    }

    /// Whether `task` is large enough to gain from a specialised kernel. Smaller ones, such as the
    /// rows that grow with each step of decoding, share fewer kernels and so compile less often.
    fn fills_device(&self, task: &Task) -> bool {
        task.guide().layout.len() >= 2 * self.limits.busy_units
    }

    /// The slot whose aligned vectors can be the chunks, if the lanes are dense runs that the widest
    /// vectors do not tile. An output decides before an input: a cache absorbs narrow loads, but
    /// not narrow stores.
    fn ragged_slot(&self, task: &Task, walk: &Walk) -> Option<usize> {
        let slot = if task.outputs.is_empty() { task.guide_slot() } else { task.inputs.len() };
        let ([run], widest) = (&walk.reduced[..], self.widest(task)) else { return None };
        let pays = self.limits.reinterprets
            && !walk.across
            && run.strides[slot] == 1
            && self.width(task, walk) < widest
            && run.len >= Self::edge_units(widest) * widest
            && Self::edge_units(widest) <= self.limits.usual_cube();
        pays.then_some(slot)
    }

    /// A team of this size has a unit for each element before and after a ragged lane's vectors.
    fn edge_units(width: usize) -> usize {
        2 * width
    }

    fn teams(launch: &Launch, walk: &Walk) -> Teams {
        let Program { units, width, ragged, .. } = launch.program;
        if walk.across {
            let side_by_side = count(&launch.kept).next_power_of_two().min(COALESCED);
            return Teams { least: 1, greatest: (units / side_by_side).max(1) };
        }
        let coalesced = span(launch).min((COALESCED / width).max(8));
        let least =
            if ragged.is_some() { coalesced.max(Self::edge_units(width)) } else { coalesced };
        Teams { least: least.min(units), greatest: units }
    }

    /// The units of a cube share its registers, so a team that holds several inputs must be smaller.
    fn largest_team(&self, launch: &Launch) -> usize {
        let halved = held_inputs(launch).count() > 1;
        (self.limits.largest_cube() >> usize::from(halved)).max(self.limits.usual_cube())
    }

    /// The launch that keeps each lane in its team's registers, if it fits there.
    fn resident(&self, task: &Task, launch: &Launch, teams: Teams, across: bool) -> Option<Launch> {
        let (span, width) = (span(launch), launch.program.width);
        // A unit holds a full tile of one input or of two, and less of more.
        let pairs = held_inputs(launch).count().div_ceil(2).next_power_of_two();
        let room = (self.limits.registers / pairs / width).max(1);
        let largest = if across { teams.greatest } else { self.largest_team(launch) };
        if task.outputs.is_empty() || span > largest * room {
            return None;
        }
        let wanted = if self.is_small(task) { span.min(teams.greatest) } else { 1 };
        let team = wanted.max(span / room).max(teams.least);

        let mut depth = (span / team).max(1);
        if self.fills_device(task) && count(&launch.reduced) <= depth / 4 * 3 * team {
            depth = depth / 4 * 3;
        }
        // A cube loads, computes and stores in turn, so a multiprocessor needs several that overlap.
        let halved = !across && self.fills_device(task);
        let units = (launch.program.units >> usize::from(halved)).max(team);
        let program = Program { traversal: Traversal::Resident, units, depth, ..launch.program };
        Some(Launch { program, team, ..launch.clone() })
    }

    /// The launch in which a large cube walks a lane twice, the second time mostly in shared memory.
    fn cached(&self, task: &Task, launch: &Launch) -> Option<Launch> {
        let (steps, Program { width, dtype, .. }) = (count(&launch.reduced), launch.program);
        let size = |slot| launch.reads[launch.program.bound(slot).binding].storage.dtype.size();
        let chunk_bytes = width * held_inputs(launch).map(size).sum::<usize>();
        // A team exchanges one word for each unit, and with positions an index too.
        let exchanged = dtype.size() + launch.program.positions.map_or(0, |_| size_of::<u64>());
        // The units and the cached steps of each cube, if `cubes` of them share a multiprocessor.
        let share = |cubes: usize| {
            let units = (self.limits.largest_cube() / cubes)
                .clamp(self.limits.usual_cube(), self.largest_team(launch));
            let bytes = (self.limits.shared_bytes / cubes)
                .saturating_sub(units * exchanged + RESERVED_BYTES);
            (units, bytes / chunk_bytes)
        };
        // Of two cubes, one can compute while the other waits for memory.
        let (units, cached_steps) = if steps <= share(2).1 { share(2) } else { share(1) };
        let pays = !task.outputs.is_empty()
            && !self.is_small(task)
            && count(&launch.kept) * self.limits.largest_cube() >= self.limits.busy_units / 2
            && steps <= LEAST_CACHED_SHARE * cached_steps;
        // A weight or a second input takes as many registers as the first does.
        let depth =
            (self.depth(task, width) / if has_several_inputs(launch) { 2 } else { 1 }).max(1);
        let program = Program { units, depth, cached_steps, ..launch.program };
        pays.then(|| Launch { program, team: units, ..launch.clone() })
    }

    /// The launch in which teams walk their lanes tile by tile. They are as small as keeps the device
    /// busy, since merging within a team costs as much as a few tiles.
    fn streamed(&self, task: &Task, launch: &Launch, teams: Teams) -> Launch {
        let (lanes, span, units) = (count(&launch.kept), span(launch), launch.program.units);
        let depth = self.depth(task, launch.program.width);
        let filling = self.limits.busy_units.div_ceil(lanes).next_power_of_two();
        let wanted = filling.max(span / (depth * FEWEST_ROUNDS)).min(span / depth);
        let team = wanted.clamp(teams.least, teams.greatest);
        let depth = depth.min(span / team).max(1);

        let tiles = count(&launch.reduced).div_ceil(team * depth);
        let spare = self.limits.busy_units / (lanes * team).next_multiple_of(units);
        let wanted = if self.is_small(task) { 1 } else { spare.max(tiles.div_ceil(MOST_ROUNDS)) };
        let parts = wanted.min(tiles / FEWEST_ROUNDS).clamp(1, team * MOST_MERGES);
        Launch { program: Program { depth, ..launch.program }, team, parts, ..launch.clone() }
    }

    /// The chunks in a tile of a lane that is walked tile by tile.
    fn depth(&self, task: &Task, width: usize) -> usize {
        let values =
            (CHUNKS_IN_FLIGHT * width).clamp(self.limits.registers / 2, self.limits.registers);
        if self.is_small(task) { 1 } else { (values / width).max(1) }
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
}

/// The chunks of a lane, rounded up to a power of two, so that similar lengths share a kernel.
fn span(launch: &Launch) -> usize {
    count(&launch.reduced).next_power_of_two()
}

/// Whether `slot` has an input that varies both along a lane and between lanes, as the guide does.
/// The others, such as a weight, stay in the device's own cache.
fn is_large(launch: &Launch, slot: usize) -> bool {
    let varies =
        |nest: &[Axis]| nest.iter().any(|each| each.strides[slot] != 0 || each.strides[0] == 0);
    slot < launch.program.inputs
        && matches!(launch.program.slots[slot], Slot::Buffer(_))
        && varies(&launch.kept)
        && varies(&launch.reduced)
}

fn held_inputs(launch: &Launch) -> impl Iterator<Item = usize> {
    (0..launch.program.inputs).filter(|&slot| launch.program.held[slot])
}

/// Whether more than one input varies along a lane.
fn has_several_inputs(launch: &Launch) -> bool {
    let varies = |&slot: &usize| launch.reduced.iter().any(|each| each.strides[slot] != 0);
    (0..launch.program.inputs).filter(varies).count() > 1
}
