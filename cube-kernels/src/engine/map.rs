//! The kernel of a [`Map`].

use cubecl::prelude::*;

use super::{
    buffer::Buffer,
    geometry::Unit,
    tile::{first_step, read_tile, write_slots},
};
use crate::{formula::Map, number::Num};

#[cube]
pub fn map_elements<F: Map>(
    inputs: &Sequence<Buffer>,
    outputs: &mut Sequence<Buffer>,
    unit: &Unit,
    #[comptime] formula: F,
) {
    let first = first_step(unit, 0usize);
    if first < unit.steps {
        let tile = read_tile(inputs, unit, first);
        #[unroll]
        for at in 0..tile.len() {
            let chunk = tile.index(at);
            if chunk.place.counts {
                let mut results = Sequence::<Sequence<Num>>::new();
                #[unroll]
                for k in 0..chunk.elements.len() {
                    results.push(F::element(chunk.elements.index(k), formula));
                }
                let slots = comptime!(unit.program.output_slots());
                write_slots::<Num>(outputs, unit, &chunk.place, &results, slots);
            }
        }
    }
}
