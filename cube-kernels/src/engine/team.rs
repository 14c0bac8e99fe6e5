//! How the units that share a lane combine their values.
//!
//! The order of combining is fixed by the plan, so the same input gives the same bits, and every
//! unit of a team gets the same bits. Every unit of the cube must make each call.

use burn_aten_ops::operators::extrema::Side;
use cubecl::prelude::*;

use super::geometry::Unit;
use crate::number::{Bits, Num};

/// How many units' values one unit combines between two barriers.
const RADIX: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Combine {
    Add,
    Max,
    Min,
}

/// Where a team's units are in their cube: see [`Launch`](crate::plan::Launch).
#[derive(CubeType)]
struct Places {
    size: u32,
    spacing: u32,
    plane: u32,
    #[cube(comptime)]
    planes: bool,
    #[cube(comptime)]
    alone: bool,
}

/// The units that share a lane, with a place in shared memory for each.
#[derive(CubeType)]
pub struct Team {
    places: Places,
    /// The length of a lane, which is beyond every index.
    extent: usize,
    numbers: Shared<[Num]>,
    words: Shared<[Bits]>,
    indices: Shared<[usize]>,
}

#[cube]
impl Team {
    /// The unit's team, or if `alone` the unit by itself: each call then gives its argument back.
    pub fn new(unit: &Unit, #[comptime] alone: bool) -> Team {
        let geometry = &unit.geometry;
        let units = comptime!(if alone { 1 } else { unit.program.units });
        Team {
            places: Places {
                size: geometry.team,
                spacing: geometry.spacing,
                plane: geometry.plane,
                planes: comptime!(unit.program.planes),
                alone,
            },
            extent: geometry.extent,
            numbers: Shared::<[Num]>::new_slice(units),
            words: Shared::<[Bits]>::new_slice(units),
            indices: Shared::<[usize]>::new_slice(units),
        }
    }

    pub fn sum(&mut self, own: Num) -> Num {
        share::<Num>(own, &self.places, &mut self.numbers, Combine::Add)
    }

    /// The hardware's maximum, whatever that does with NaN.
    pub fn max(&mut self, own: Num) -> Num {
        share::<Num>(own, &self.places, &mut self.numbers, Combine::Max)
    }

    pub fn extremum(&mut self, own: Bits, #[comptime] side: Side) -> Bits {
        let how = comptime!(if side == Side::Max { Combine::Max } else { Combine::Min });
        share::<Bits>(own, &self.places, &mut self.words, how)
    }

    /// The least index in the lane among those that are `offered`.
    pub fn least_index(&mut self, own: usize, offered: bool) -> usize {
        let index = select(offered, own, self.extent);
        share::<usize>(index, &self.places, &mut self.indices, Combine::Min)
    }
}

#[cube]
fn combined<T: Numeric>(a: T, b: T, #[comptime] how: Combine) -> T {
    match how {
        Combine::Add => a + b,
        Combine::Max => max(a, b),
        Combine::Min => min(a, b),
    }
}

/// Combines through shuffles while partners share a plane, and through `room` after that.
#[cube]
fn share<T: Numeric>(
    own: T,
    places: &Places,
    room: &mut Shared<[T]>,
    #[comptime] how: Combine,
) -> T {
    let mut total = own;
    if comptime!(!places.alone) {
        let end = places.spacing * places.size;
        let mut distance = places.spacing;
        if comptime!(places.planes) {
            let plane_end = min(end, places.plane);
            while distance < plane_end {
                let partner = plane_shuffle_xor(total, distance);
                total = if how == Combine::Add {
                    // The lower unit's value comes first. Otherwise a compiler may fuse a unit's own
                    // last product into this sum, and the partners would round differently.
                    let is_lower = (UNIT_POS & distance) == 0u32;
                    select(is_lower, total, partner) + select(is_lower, partner, total)
                } else {
                    combined::<T>(total, partner, how)
                };
                distance *= 2u32;
            }
        }
        while distance < end {
            let reach = min(distance * RADIX, end);
            let first = UNIT_POS - (UNIT_POS & (reach - distance));
            room[UNIT_POS as usize] = total;
            sync_cube();
            total = room[first as usize];
            let mut next = distance;
            while next < reach {
                total = combined::<T>(total, room[(first + next) as usize], how);
                next += distance;
            }
            sync_cube();
            distance = reach;
        }
    }
    total
}
