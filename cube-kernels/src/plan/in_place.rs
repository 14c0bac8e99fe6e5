//! Results that overwrite an input, which saves their buffer.

use std::ops::Range;

use super::{Binding, Launch, Plan, Slot, Storage, Tensor, Traversal};

impl Plan {
    /// Lets one result lie in the buffer of `input`, if that is safe. The caller has no more use for
    /// `tensor`, which is that input.
    pub fn overwrite(&mut self, input: usize, tensor: &Tensor) {
        let first_new = self.first_new_buffer;
        let fits = |&at: &usize| {
            let buffer = self.output_buffers[at];
            buffer >= first_new && self.outputs[at] == *tensor && self.can_share(input, buffer)
        };
        let Some(at) = (0..self.outputs.len()).find(fits) else { return };
        let freed = std::mem::replace(&mut self.output_buffers[at], input);
        self.allocations[freed - first_new] = 0;
        for launch in &mut self.launches {
            for write in launch.writes.iter_mut().filter(|write| write.buffer == freed) {
                write.buffer = input;
                launch.program.in_place = true;
            }
        }
    }

    /// Whether each element of `output` is written by the unit that read the same one of `input`,
    /// and nothing reads either after that.
    fn can_share(&self, input: usize, output: usize) -> bool {
        let mut written = false;
        for launch in &self.launches {
            let (reads, writes) = (reads_of(launch, input), writes_of(launch, output));
            // The cubes of a split lane all read its first element, and cannot wait for each other.
            let walks_in_order = matches!(
                launch.program.traversal,
                Traversal::Map | Traversal::Resident | Traversal::Streamed
            );
            let is_safe = match writes.is_empty() {
                true => !written || reads.is_empty() && reads_of(launch, output).is_empty(),
                false => {
                    walks_in_order
                        && reads.iter().all(|read| writes.contains(read))
                        && writes.iter().all(|write| reads.contains(write))
                }
            };
            if !is_safe {
                return false;
            }
            written |= !writes.is_empty();
        }
        written
    }
}

/// How a launch walks one of its operands.
#[derive(PartialEq)]
struct Addresses {
    storage: Storage,
    offset: usize,
    strides: Vec<isize>,
}

fn reads_of(launch: &Launch, buffer: usize) -> Vec<Addresses> {
    addresses_in(launch, buffer, 0..launch.program.inputs, &launch.reads)
}

fn writes_of(launch: &Launch, buffer: usize) -> Vec<Addresses> {
    let slots = launch.program.inputs..launch.program.slot_count();
    addresses_in(launch, buffer, slots, &launch.writes)
}

/// The addresses of each operand among `slots` that lies in `buffer`.
fn addresses_in(
    launch: &Launch,
    buffer: usize,
    slots: Range<usize>,
    bindings: &[Binding],
) -> Vec<Addresses> {
    let addresses = |slot: usize| {
        let Slot::Buffer(bound) = launch.program.slots[slot] else { return None };
        let binding = bindings[bound.binding];
        let loops = launch.kept.iter().chain(&launch.reduced);
        (binding.buffer == buffer).then(|| Addresses {
            storage: binding.storage,
            offset: launch.offsets[slot],
            strides: loops.map(|each| each.strides[slot]).collect(),
        })
    };
    slots.filter_map(addresses).collect()
}
