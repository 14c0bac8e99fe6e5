//! Attention, in both directions, at sizes that cross the edges of the kernel's tiles.

use burn_aten_ops::{
    DType,
    operators::attention::{Attention, AttentionBackward},
    shape::Layout,
};
use burn_aten_samples::{
    Case,
    generate::{Arrangement, FLOATS, Rng},
    host::Host,
};

use crate::harness::{check, check_threads, ordinary};

const KEYS: usize = 600;
const SCALE: f64 = 0.03;

#[derive(Clone, Copy, PartialEq)]
enum Mask {
    Absent,
    /// One row of bools for all queries, which hides keys at both ends.
    Padding,
    /// Bools for each head and query. Some rows hide every key, and some all but the last.
    Bools,
    /// Added. Some rows are all -inf, and some all `f32::MIN`, which weighs every key alike.
    Floats,
}

impl Mask {
    fn tensor(self, [batch, heads, queries]: [usize; 3], rng: &mut Rng) -> Option<Host> {
        let (dtype, shape) = match self {
            Self::Absent => return None,
            Self::Padding => (DType::Bool, [batch, 1, 1, KEYS]),
            Self::Bools => (DType::Bool, [1, heads, queries, KEYS]),
            Self::Floats => (DType::F32, [batch, heads, queries, KEYS]),
        };
        let layout = Layout::contiguous(&shape);
        let values = (0..layout.len()).map(|at| match (self, at / KEYS % 5, at % KEYS) {
            (Self::Padding, row, key) => f64::from(u8::from((2..550 - 300 * row).contains(&key))),
            (Self::Bools, 1, _) => 0.0,
            (Self::Bools, 2, key) => f64::from(u8::from(key == KEYS - 1)),
            (Self::Floats, 1, _) => f64::from(f32::MIN),
            (Self::Floats, 2, _) => f64::NEG_INFINITY,
            _ => 3.0 * rng.signed(),
        });
        Some(Host::new(dtype, layout.clone(), values))
    }
}

/// The forward and the backward call.
fn both(queries: usize, mask: Mask, causal: bool, rng: &mut Rng) -> [Case; 2] {
    // The reference is slow, so many queries come with few heads.
    let [batch, heads, groups] = match queries {
        ..10 => rng.pick(&[[2, 4, 2], [1, 3, 1], [2, 2, 2]]),
        _ => rng.pick(&[[1, 2, 1], [2, 1, 1]]),
    };
    let (width, value_width) = rng.pick(&[(8, 8), (17, 5), (3, 19)]);
    let dtype = if rng.one_in(3) { rng.pick(&FLOATS) } else { DType::F32 };
    let shapes = [
        [batch, heads, queries, value_width],
        [batch, heads, queries, width],
        [batch, groups, KEYS, width],
        [batch, groups, KEYS, value_width],
    ];
    let mut inputs = Vec::from(shapes.map(|shape| {
        let arrangement = rng.pick(&Arrangement::ALL);
        let x = ordinary(&shape, dtype, arrangement, rng);
        if rng.one_in(2) {
            return x;
        }
        // A model's heads lie side by side within each token.
        Host::new(dtype, Layout::dense(&shape, [0, 2, 1, 3].into_iter()), x.values())
    }));
    inputs.extend(mask.tensor([batch, heads, queries], rng));
    let mask_grad = mask == Mask::Floats && !causal;
    [
        Case::new(Attention { scale: SCALE, causal }, inputs[1..].to_vec()),
        Case::new(AttentionBackward { scale: SCALE, causal, mask_grad }, inputs),
    ]
}

fn cases() -> Vec<Case> {
    let (rng, mut cases) = (&mut Rng(0), Vec::new());
    for queries in [1, 3, 65, 130] {
        for mask in [Mask::Absent, Mask::Padding, Mask::Bools, Mask::Floats] {
            for causal in [false, true] {
                cases.extend(both(queries, mask, causal, rng));
            }
        }
    }
    // Only here does the diagonal cross every tile of keys, and then leave them.
    cases.extend(both(KEYS + 10, Mask::Absent, true, rng));
    cases
}

#[test]
fn every_mask_and_number_of_queries() {
    check(cases());
}

#[test]
fn any_number_of_threads_gives_the_same_bits() {
    check_threads(cases(), &[2, 5]);
}
