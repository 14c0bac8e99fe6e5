//! The kernels that move elements in ways that a map cannot: a transposing copy, and a scatter.

use cubecl::prelude::*;

use super::{
    buffer::{Buffer, read_element, write_element},
    geometry::{Unit, address_of, stride},
};
use crate::{number::Num, plan::SQUARE_SIDE};

// The slots of a copy.
const X: usize = 0;
const Y: usize = 1;
// The slots of a scatter.
const VALUES: usize = 0;
const INDICES: usize = 1;
const TARGET: usize = 2;

/// One more than a row of the square, so that a column lies in different banks.
const ROW_PITCH: usize = SQUARE_SIDE + 1;

/// How far the operand in `slot` has moved at `column` of the output's dense loop and `row` of
/// the input's.
#[cube]
fn moved(unit: &Unit, column: usize, row: usize, #[comptime] slot: usize) -> usize {
    column * stride(&unit.geometry.reduced, 0usize, slot)
        + row * stride(&unit.geometry.reduced, 1usize, slot)
}

/// A copy whose input and output are dense along different loops. Each part of a lane is one square.
/// Neighbouring units read along its columns and write along its rows.
#[cube]
pub fn transpose_square(inputs: &Sequence<Buffer>, outputs: &mut Sequence<Buffer>, unit: &Unit) {
    let last_column = unit.geometry.reduced.lens[0usize] - 1usize;
    let last_row = unit.geometry.reduced.lens[1usize] - 1usize;
    let squares_per_row = last_column / SQUARE_SIDE + 1usize;
    let left = unit.part % squares_per_row * SQUARE_SIDE;
    let top = unit.part / squares_per_row * SQUARE_SIDE;
    let turns = comptime!(SQUARE_SIDE * SQUARE_SIDE / unit.program.units);
    let mut square = Shared::<[Num]>::new_slice(SQUARE_SIDE * ROW_PITCH);

    #[unroll]
    for turn in 0..turns {
        let cell = unit.member + turn * unit.program.units;
        let column = cell / SQUARE_SIDE;
        let row = cell % SQUARE_SIDE;
        let from = moved(unit, min(left + column, last_column), min(top + row, last_row), X);
        square[row * ROW_PITCH + column] = read_element::<Num>(
            inputs,
            comptime!(unit.program.bound(X).binding),
            unit.origins[X] + from,
        );
    }
    sync_cube();
    #[unroll]
    for turn in 0..turns {
        let cell = unit.member + turn * unit.program.units;
        let column = cell % SQUARE_SIDE;
        let row = cell / SQUARE_SIDE;
        if unit.active && left + column <= last_column && top + row <= last_row {
            let address = unit.origins[Y] + moved(unit, left + column, top + row, Y);
            let value = square[row * ROW_PITCH + column];
            write_element::<Num>(outputs, comptime!(unit.program.bound(Y).binding), address, value);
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
