//! The p-norms of real and complex tensors. Each kind of `p` has one formula for both directions.

use burn_aten_ops::operators::{
    extrema::Side,
    norm::{Norm, NormBackward},
};

use super::prelude::*;
use crate::{
    folds::{
        powers::{Power, Powers},
        sum::Total,
        whole_powers::{MOST_POWER, WholePowers, power_of},
    },
    math::{exponential, irregular_logarithm, log_ratio, logarithm, modulus, whole_power},
    number::{inverse_binade, is_infinite, zero_times},
};

// The inputs of the formulas.
const RE: usize = 0;
const IM: usize = 1;
const GRAD: usize = 2;

/// An `f32` holds this and its inverse. Beyond them, a norm no longer changes with `p` in any precision.
const EXTREME_P: f64 = 1e30;

impl Lower for Norm {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let (&Self { dims, p, .. }, complex) = (self, inputs.len() == 2);
        let task = match p {
            0.0 | 1.0 => Task::reduction(Plain { counts: p == 0.0, complex }, dims),
            _ if let Some(whole) = Whole::new(p, complex) => Task::reduction(whole, dims),
            _ => Task::reduction(General::new(p, complex), dims).parameter(bounded(p)),
        };
        planner
            .schedule(task.input(&inputs[0]).input_or(inputs.get(1), 0.0).lane_output(&outputs[0]))
    }
}

impl Lower for NormBackward {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let (&Self { dims, p }, complex) = (self, inputs.len() == 3);
        let task = match p {
            0.0 => return outputs.iter().try_for_each(|dx| planner.fill(dx, 0.0)),
            1.0 => Task::map(Plain { counts: false, complex }),
            _ if let Some(whole) = Whole::new(p, complex) => Task::rowwise(whole, dims),
            _ => Task::rowwise(General::new(p, complex), dims).parameter(bounded(p)),
        };
        let task = task.input(&inputs[1]).input_or(inputs.get(2), 0.0).input(&inputs[0]);
        planner.schedule(outputs.iter().fold(task, Task::output))
    }
}

fn bounded(p: f64) -> f64 {
    p.abs().clamp(EXTREME_P.recip(), EXTREME_P).copysign(p)
}

#[cube]
fn magnitude(element: &Element, #[comptime] complex: bool) -> Num {
    if complex { modulus(element.inputs[RE], element.inputs[IM]) } else { element.inputs[RE].abs() }
}

/// `part / size`, and 0 for a size of 0. PyTorch's sign of a real NaN is 0 too.
#[cube]
fn direction(part: Num, size: Num, #[comptime] complex: bool) -> Num {
    let unit = if complex {
        part * inverse_binade(size) / (size * inverse_binade(size))
    } else {
        select(is_nan(part), num(0.0), select(part < num(0.0), num(-1.0), num(1.0)))
    };
    select(is_zero(size), num(0.0), unit)
}

/// The incoming gradient times the slope of the magnitude along the real or the imaginary `part`.
#[cube]
fn along(element: &Element, #[comptime] part: usize, #[comptime] complex: bool) -> Num {
    direction(element.inputs[part], magnitude(element, complex), complex) * element.inputs[GRAD]
}

/// `p = 1`; or `p = 0`, which `counts` the elements that are not zero.
#[derive(Clone, Copy, Debug)]
struct Plain {
    counts: bool,
    complex: bool,
}

#[cube]
impl Term for Plain {
    type Fold = Total;

    fn term(element: &Element, _lane: &Lane, #[comptime] this: Self) -> Total {
        let size = magnitude(element, this.complex);
        Total { sum: if this.counts { select(is_zero(size), num(0.0), num(1.0)) } else { size } }
    }
}

#[cube]
impl Reduction for Plain {
    fn results(whole: &Total, _lane: &Lane, #[comptime] _this: Self) -> LaneResults {
        values(seq![whole.sum])
    }
}

#[cube]
impl Map for Plain {
    fn element(element: &Element, #[comptime] this: Self) -> Sequence<Num> {
        seq![along(element, RE, this.complex), along(element, IM, this.complex)]
    }
}

/// `p` is 2, 3 or 4.
#[derive(Clone, Copy, Debug)]
struct Whole {
    p: usize,
    complex: bool,
}

impl Whole {
    fn new(p: f64, complex: bool) -> Option<Self> {
        (2..=MOST_POWER).find(|&whole| whole as f64 == p).map(|p| Self { p, complex })
    }
}

/// `1 / norm` as two factors, since it can be out of range when `x / norm` is not. It is 0 in a lane
/// of zeros.
#[derive(CubeType)]
struct InverseNorm {
    of_scale: Num,
    of_root: Num,
    /// The gradient of the norm.
    grad: Num,
}

/// The norm over its scale.
#[cube]
fn root_of(whole: &WholePowers) -> Num {
    let p = comptime!(whole.power);
    if p == 2 {
        whole.sum.sqrt()
    } else if p == 4 {
        whole.sum.sqrt().sqrt()
    } else {
        let root = exponential(logarithm(whole.sum) * num(comptime!(1.0 / p as f64)));
        select(is_regular(whole.sum), root, whole.sum)
    }
}

#[cube]
impl Term for Whole {
    type Fold = WholePowers;

    fn term(element: &Element, _lane: &Lane, #[comptime] this: Self) -> WholePowers {
        power_of(magnitude(element, this.complex), this.p)
    }
}

#[cube]
impl Reduction for Whole {
    fn results(whole: &WholePowers, _lane: &Lane, #[comptime] _this: Self) -> LaneResults {
        values(seq![root_of(whole) * whole.scale])
    }
}

#[cube]
impl Rowwise for Whole {
    type Statistics = InverseNorm;

    fn statistics(whole: &WholePowers, lane: &Lane, #[comptime] this: Self) -> InverseNorm {
        let zero_lane = is_zero(whole.sum);
        let of_root = select(zero_lane, num(0.0), num(1.0) / root_of(whole));
        // Above a `p` of 2, PyTorch fills a lane of zeros with 0 whatever its gradient.
        let given = lane.first.inputs[GRAD];
        let grad = if comptime!(this.p == 2) { given } else { select(zero_lane, num(0.0), given) };
        InverseNorm { of_scale: inverse_binade(whole.scale), of_root, grad }
    }

    /// The slope along each part is `(part / norm) (size / norm)^(p - 2)`.
    fn element(element: &Element, inverse: &InverseNorm, #[comptime] this: Self) -> Sequence<Num> {
        let re = element.inputs[RE] * inverse.of_scale * inverse.of_root;
        let im = element.inputs[IM] * inverse.of_scale * inverse.of_root;
        if comptime!(this.p == 2) {
            seq![re * inverse.grad, im * inverse.grad]
        } else {
            let size = magnitude(element, this.complex) * inverse.of_scale * inverse.of_root;
            let rest = whole_power(size, comptime!(this.p - 2));
            seq![re * inverse.grad * rest, im * inverse.grad * rest]
        }
    }

    fn kept(_inverse: &InverseNorm) -> Sequence<Num> {
        Sequence::<Num>::new()
    }
}

/// Any other `p`, which is the parameter.
#[derive(Clone, Copy, Debug)]
struct General {
    power: Power,
    complex: bool,
}

impl General {
    fn new(p: f64, complex: bool) -> Self {
        let side = if p < 0.0 { Side::Min } else { Side::Max };
        Self { power: Power { side, infinite: p.abs() > EXTREME_P }, complex }
    }
}

/// A lane's norm, relative to its pivot.
#[derive(CubeType)]
struct Relative {
    pivot: Num,
    /// How many magnitudes equal the pivot, if `p` is infinite.
    ties: Num,
    /// `ln(norm / pivot)`, if `p` is finite.
    log_ratio: Num,
    p: Num,
}

#[cube]
impl Term for General {
    type Fold = Powers;

    fn term(element: &Element, _lane: &Lane, #[comptime] this: Self) -> Powers {
        let pivot = magnitude(element, this.complex);
        Powers { pivot, sum: num(1.0), p: element.parameters[0usize], power: comptime!(this.power) }
    }
}

#[cube]
impl Reduction for General {
    fn results(whole: &Powers, _lane: &Lane, #[comptime] this: Self) -> LaneResults {
        if this.power.infinite {
            values(seq![whole.pivot])
        } else {
            // For a small p the whole root can overflow where its product with the pivot does not.
            let half_root = exponential(num(0.5) * logarithm(whole.sum) / whole.p);
            let norm = whole.pivot * half_root * half_root;
            values(seq![select(is_regular(whole.pivot), norm, whole.pivot)])
        }
    }
}

#[cube]
impl Rowwise for General {
    type Statistics = Relative;

    fn statistics(whole: &Powers, _lane: &Lane, #[comptime] _this: Self) -> Relative {
        let log_ratio = logarithm(whole.sum) / whole.p;
        Relative { pivot: whole.pivot, ties: whole.sum, log_ratio, p: whole.p }
    }

    fn element(element: &Element, norm: &Relative, #[comptime] this: Self) -> Sequence<Num> {
        seq![part_gradient(element, norm, RE, this), part_gradient(element, norm, IM, this)]
    }

    fn kept(_norm: &Relative) -> Sequence<Num> {
        Sequence::<Num>::new()
    }
}

#[cube]
fn part_gradient(
    element: &Element,
    norm: &Relative,
    #[comptime] part: usize,
    #[comptime] formula: General,
) -> Num {
    let size = magnitude(element, formula.complex);
    let grad = along(element, part, formula.complex);
    if formula.power.infinite {
        select(is_tie(size, norm.pivot), grad / norm.ties, zero_times(grad))
    } else {
        let zero_lane = is_zero(norm.pivot);
        let masked = zero_lane && norm.p > num(1.0);
        select(masked, num(0.0), grad * power_slope(size, norm))
    }
}

/// `(size / norm)^(p - 1)`, with PyTorch's zeros and NaNs.
#[cube]
fn power_slope(size: Num, norm: &Relative) -> Num {
    let p = norm.p;
    let regular_size = is_regular(size);
    let regular_pivot = is_regular(norm.pivot);
    let ratio = select(
        regular_size && regular_pivot,
        log_ratio(size, norm.pivot) - norm.log_ratio,
        irregular_logarithm(size) - irregular_logarithm(norm.pivot),
    );
    let nan_pivot = is_nan(norm.pivot);
    let infinite_pivot = is_infinite(norm.pivot);
    let below_one = p < num(1.0);
    let at_zero = select(nan_pivot || (infinite_pivot && below_one), nan(), num(0.0));
    let slope = select(is_zero(size), at_zero, exponential((p - num(1.0)) * ratio));
    select(is_zero(norm.pivot), num(0.0), slope)
}
