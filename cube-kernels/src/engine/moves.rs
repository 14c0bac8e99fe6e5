//! The kernels that move elements in ways that a map cannot: a transposing copy, and a scatter.

use cubecl::prelude::*;

use super::{
    buffer::{Buffer, read_chunk, read_element, write_chunk, write_element},
    geometry::{Unit, address_of, stride},
};
use crate::number::Num;

// The slots of a copy.
const X: usize = 0;
const Y: usize = 1;
// The slots of a scatter.
const VALUES: usize = 0;
const INDICES: usize = 1;
const TARGET: usize = 2;

/// The address in `slot` of a chunk that is `along` its own dense loop, and `across` the other's.
#[cube]
fn address_in_matrix(unit: &Unit, along: usize, across: usize, #[comptime] slot: usize) -> usize {
    unit.origins[slot]
        + along * stride(&unit.geometry.reduced, 0usize, slot)
        + across * stride(&unit.geometry.reduced, 1usize, slot)
}

/// A copy whose input and output are dense along different loops. Each part of a lane is one square.
/// Neighbouring units read chunks along its columns, and write chunks along its rows.
#[cube]
pub fn transpose_square(inputs: &Sequence<Buffer>, outputs: &mut Sequence<Buffer>, unit: &Unit) {
    let side = comptime!(unit.program.square_side());
    let width = comptime!(unit.program.width);
    let depth = comptime!(unit.program.depth);
    // One more than a row of the square, so that a column lies in different banks.
    let row_pitch = comptime!(side + 1);
    let columns = unit.geometry.reduced.lens[0usize];
    let rows = unit.geometry.reduced.lens[1usize];
    let squares_per_row = (columns - 1usize) / side + 1usize;
    let left = unit.part % squares_per_row * side;
    let top = unit.part / squares_per_row * side;
    let mut square = Shared::<[Num]>::new_slice(side * row_pitch);

    let mut chunks = Sequence::<Sequence<Num>>::new();
    #[unroll]
    for turn in 0..depth {
        let cell = (UNIT_POS as usize + turn * unit.program.units) * width;
        let row = min(top + cell % side, rows - width);
        let column = min(left + cell / side, columns - 1usize);
        let address = address_in_matrix(unit, row, column, X);
        chunks.push(read_chunk::<Num>(
            inputs,
            comptime!(unit.program.bound(X)),
            address,
            1usize,
            width,
        ));
    }
    #[unroll]
    for turn in 0..depth {
        let cell = (UNIT_POS as usize + turn * unit.program.units) * width;
        #[unroll]
        for k in 0..width {
            square[(cell % side + k) * row_pitch + cell / side] = *chunks.index(turn).index(k);
        }
    }
    sync_cube();
    #[unroll]
    for turn in 0..depth {
        let cell = (UNIT_POS as usize + turn * unit.program.units) * width;
        let column = cell % side;
        let row = cell / side;
        if left + column < columns && top + row < rows {
            let mut values = Sequence::<Num>::new();
            #[unroll]
            for k in 0..width {
                values.push(square[row * row_pitch + column + k]);
            }
            let address = address_in_matrix(unit, left + column, top + row, Y);
            write_chunk::<Num>(outputs, comptime!(unit.program.bound(Y)), address, 1usize, &values);
        }
    }
}

#[cube]
pub fn scatter_lanes(inputs: &Sequence<Buffer>, outputs: &mut Sequence<Buffer>, unit: &Unit) {
    let step = read_element::<usize>(
        inputs,
        comptime!(unit.program.bound(INDICES).binding),
        unit.origins[INDICES],
    );
    let value = read_element::<Num>(
        inputs,
        comptime!(unit.program.bound(VALUES).binding),
        unit.origins[VALUES],
    );
    // The indices are data, and can be anything.
    if unit.active && step < unit.geometry.reduced.count {
        let address = address_of(unit, step, TARGET);
        write_element::<Num>(
            outputs,
            comptime!(unit.program.bound(TARGET).binding),
            address,
            value,
        );
    }
}
