//! The kernel of a [`Reduction`].

use cubecl::prelude::*;

use super::{
    buffer::Buffer,
    cache::Cache,
    geometry::Unit,
    lanes::{read_opening, start_of, writes_lanes},
    states::{fold_lanes, store_states},
    tile::write_slots,
};
use crate::{formula::Reduction, number::Num, plan::Traversal};

#[cube]
pub fn reduce_lanes<F: Reduction>(
    inputs: &Sequence<Buffer>,
    outputs: &mut Sequence<Buffer>,
    unit: &Unit,
    #[comptime] formula: F,
) {
    let opening = read_opening(inputs, unit);
    let mut cache = Cache::new(inputs, unit);
    let wholes = fold_lanes::<F>(inputs, unit, &opening, &mut cache, formula);
    if comptime!(unit.program.traversal == Traversal::Partial) {
        store_states::<F::Fold>(&wholes, outputs, unit);
    } else if writes_lanes(unit) {
        let mut values = Sequence::<Sequence<Num>>::new();
        let mut indices = Sequence::<Sequence<usize>>::new();
        #[unroll]
        for lane in 0..opening.lanes.len() {
            let results = F::results(wholes.index(lane), opening.lanes.index(lane), formula);
            values.push(results.values);
            indices.push(results.indices);
        }
        let slots = comptime!(unit.program.lane_output_slots());
        let value_count = values.index(0usize).len().comptime();
        let value_slots = comptime!((slots.0, slots.0 + value_count));
        let index_slots = comptime!((slots.0 + value_count, slots.1));
        write_slots::<Num>(outputs, unit, &start_of(unit), &values, value_slots);
        write_slots::<usize>(outputs, unit, &start_of(unit), &indices, index_slots);
    }
}
