//! The terms that replace the longer chains, with the conditions that a formula cannot state.

use burn::backend::Dispatch;
use burn_aten_ops::{
    DType,
    operators::{
        adam_w::AdamW,
        arithmetic::Binary::{Div, Mul},
        attention::{Attention, AttentionBackward},
        cross_entropy::{CrossEntropy, CrossEntropyBackward, Loss, Reduction},
        group_norm::GroupNorm,
        layer_norm::LayerNormBackward,
        masked_fill::MaskedFill,
        norm::{Norm, NormBackward},
        rms_norm::{RmsNorm, RmsNormBackward},
        scale::Scale,
        softmax::{SoftmaxBackward, SoftmaxForm},
        tanh::Tanh,
    },
    shape::{DimSet, check},
};
use burn_backend::{FloatDType, ops::FloatTensorOps};

use super::{formula::Formula, search::Match};
use crate::{
    decorator::{
        term::Term,
        translation::{self, arithmetic, is_row},
    },
    dispatch, dtype,
};

/// For `?` on a condition.
fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

/// `term`, which never makes the tensor `skipped`, unless an earlier chain has skipped that too. A tensor
/// with a second use is better made and kept than computed anew inside each kernel.
pub fn on_first_use(
    m: &Match,
    skipped: Formula,
    term: impl FnOnce() -> Option<Term>,
) -> Option<Term> {
    let was_skipped = &m.node(skipped)?.was_skipped;
    require(!was_skipped.get())?;
    term().inspect(|_| was_skipped.set(true))
}

/// The fill and the comparison that keep a softmax's maximum, and its sum, above a floor.
#[derive(Clone, Copy)]
pub struct Floors {
    pub of_max: [Formula; 2],
    pub of_sum: [Formula; 2],
}

impl Floors {
    /// Whether they only act on a lane of -inf, as Burn's own do.
    fn are_harmless(self, m: &Match) -> Option<()> {
        let limits = m.node(self.of_max[0])?.dtype.finfo()?;
        let are =
            |formulas: [Formula; 2], floor| formulas.iter().all(|&f| m.number(f) == Some(floor));
        require(are(self.of_max, limits.min) && are(self.of_sum, limits.min_positive))
    }
}

pub fn softmax(m: &Match, x: Formula, form: SoftmaxForm, floors: Option<Floors>) -> Option<Term> {
    floors.map_or(Some(()), |floors| floors.are_harmless(m))?;
    translation::softmax(m.input(x)?, m.dim()?, form)
}

/// The softmax is computed again, which costs less than keeping it beside its input.
pub fn softmax_backward(
    m: &Match,
    g: Formula,
    x: Formula,
    form: SoftmaxForm,
    floors: Option<Floors>,
) -> Option<Term> {
    let y = softmax(m, x, form, floors)?;
    Term::call(SoftmaxBackward { dim: m.dim()?, form, dtype: y.dtype() }, [m.input(g)?, y])
}

pub fn fill(m: &Match, [x, mask]: [Formula; 2], value: f64, factor: f64) -> Option<Term> {
    require(factor.is_normal())?;
    Term::call(MaskedFill { value, factor }, [m.input(x)?, m.input(mask)?])
}

/// The scores of attention, scaled and masked.
#[derive(Clone)]
pub struct Logits {
    pub q: Formula,
    pub kt: Formula,
    pub scaled: Formula,
    /// Each fill, with its mask.
    pub masks: Vec<[Formula; 2]>,
}

/// The formulas of one attention: its logits, its values, and the floors of its softmax.
pub struct Attended {
    pub logits: Logits,
    pub v: Formula,
    pub floors: Option<Floors>,
}

impl Attended {
    /// A weight this many powers of e below the greatest is zero in `f32`, and negligible in `f64`.
    const NEGLIGIBLE: f64 = 110.0;

    pub fn forward(&self, m: &Match) -> Option<Term> {
        Term::call(Attention { scale: self.scale(m), causal: false }, self.operands(m)?)
    }

    pub fn backward(&self, m: &Match, g: Formula, rescaled: Formula) -> Option<Term> {
        let scale = self.scale(m);
        require(m.is_same(scale, m.number(rescaled).unwrap_or(1.0)))?;
        if !self.logits.masks.is_empty() {
            // Burn sets a hidden score's gradient to zero, and our kernel multiplies it by zero.
            score_bound(m, g, self.v)?;
        }
        let backward = AttentionBackward { scale, causal: false, mask_grad: false };
        Term::call(backward, [m.input(g)?].into_iter().chain(self.operands(m)?))
    }

    fn scale(&self, m: &Match) -> f64 {
        m.number(self.logits.scaled).unwrap_or(1.0)
    }

    /// Our kernel gives a hidden key no weight, while Burn gives it a low score. That is the same if
    /// the score is far below all the others, and if no query has only hidden keys.
    fn operands(&self, m: &Match) -> Option<Vec<Term>> {
        let Logits { q, kt, masks, .. } = &self.logits;
        self.floors.map_or(Some(()), |floors| floors.are_harmless(m))?;
        let mut operands = vec![m.input(*q)?, m.input(*kt)?.transposed()?, m.input(self.v)?];
        // A key with one head would broadcast, and its gradient here would not be summed.
        let is_alike =
            |x: &Term| x.shape().len() == 4 && x.shape()[..2] == operands[0].shape()[..2];
        require(m.dim() == Some(3) && operands.iter().all(is_alike))?;

        let (computer, bound) = (m.computer, score_bound(m, *q, *kt)?);
        let lowest = -bound * self.scale(m).abs() - Self::NEGLIGIBLE;
        require(lowest > f64::from(f32::MIN))?;
        if !masks.is_empty() {
            require(masks.iter().all(|&[fill, _]| m.number(fill).is_some_and(|x| x < lowest)))?;
            let masks = masks.iter().map(|&[_, mask]| m.value(mask)).collect::<Option<_>>()?;
            let visible = computer.attempt(|| Ok(computer.interpreter.visible(masks))).ok()??;
            operands.push(m.input_of(computer.leaf(Ok(visible)))?);
        }
        Some(operands)
    }
}

/// A bound on the product of two tensors, if that is finite.
fn score_bound(m: &Match, a: Formula, b: Formula) -> Option<f64> {
    let (computer, a, b) = (m.computer, m.value(a)?, m.value(b)?);
    computer.attempt(|| Ok(computer.interpreter.score_bound(a, b))).ok()?
}

/// No class is ignored, and each lane keeps its own loss.
const EACH_LOSS: Loss = Loss { reduction: Reduction::None, ignore_index: i64::MIN, smoothing: 0.0 };

/// As `[batch, classes or 1, the rest]`, if it has the shape of `x` but for `classes` along the dim.
fn by_class(m: &Match, formula: Formula, x: Formula, classes: Option<usize>) -> Option<Term> {
    let (dim, term) = (m.dim()?, m.input(formula)?);
    let mut shape = m.node(x)?.shape.to_vec();
    let size = shape.get_mut(dim)?;
    *size = classes.unwrap_or(*size);
    require(term.shape() == shape)?;
    term.reshaped(&[shape[..dim].iter().product(), shape[dim], shape[dim + 1..].iter().product()])
}

/// The logarithm of each target's probability.
pub fn picked(m: &Match, x: Formula, target: Formula) -> Option<Term> {
    let loss = CrossEntropy { loss: EACH_LOSS, strict: m.computer.interpreter.is_cpu() };
    let losses = Term::call(loss, [by_class(m, x, x, None)?, by_class(m, target, x, Some(1))?])?;
    losses.result(0).then(Scale { factor: -1.0 })?.reshaped(m.shape())
}

pub fn picked_backward(m: &Match, g: Formula, x: Formula, target: Formula) -> Option<Term> {
    let grad = by_class(m, g, x, Some(1))?.then(Scale { factor: -1.0 })?;
    let (computer, targets) = (m.computer, m.value(target)?);
    let device = dispatch::device(&targets);
    if computer.interpreter.is_cpu() {
        // For a target out of range our kernel gives NaN, and Burn's chain fails with the cause.
        let classes = 0..m.node(x)?.shape[m.dim()?] as i64;
        let targets = computer.attempt(|| computer.interpreter.read(targets)).ok()?;
        require(targets.iter::<i64>().all(|target| classes.contains(&target)))?;
    }
    // Only a mean is divided by this total weight.
    let one =
        computer.attempt(|| Ok(Dispatch::float_ones([1; 3].into(), &device, FloatDType::F32)));
    let total = m.input_of(computer.leaf(Ok(one.ok()?)))?;
    let operands = [grad, by_class(m, x, x, None)?, by_class(m, target, x, Some(1))?, total];
    Term::call(CrossEntropyBackward { loss: EACH_LOSS }, operands)?.reshaped(&m.node(x)?.shape)
}

/// A tensor whose lanes are divided by a root mean square.
#[derive(Clone, Copy)]
pub struct Normalized {
    pub x: Formula,
    /// `x` in the dtype of the statistics.
    pub wide: Formula,
    /// The mean square plus epsilon.
    pub v: Formula,
}

impl Normalized {
    /// The input and epsilon, if the lanes lie along the last dim.
    fn operands(self, m: &Match) -> Option<(Term, f64)> {
        let (x, wide) = (m.input(self.x)?, dtype::of(m.node(self.wide)?.dtype));
        require(m.dim()? + 1 == x.shape().len() && check::widens(x.dtype(), wide))?;
        Some((x, m.number(self.v).filter(|&eps| eps >= 0.0)?))
    }

    /// An optional weight or bias as a vector. It fails, with the outer `None`, if that is not one row.
    fn row(self, m: &Match, parameter: Option<Formula>) -> Option<Option<Term>> {
        let Some(parameter) = parameter else { return Some(None) };
        let (row, &len) = (m.input(parameter)?, m.node(self.x)?.shape.last()?);
        require(is_row(row.shape(), len))?;
        row.reshaped(&[len]).map(Some)
    }

    /// Whether each of `shares` is that of one element in a mean.
    fn are_means(self, m: &Match, shares: &[Formula]) -> Option<()> {
        let share = (*m.node(self.x)?.shape.last()? as f64).recip();
        shares.iter().try_for_each(|&f| require_numbers(m, [(f, share)]))
    }

    pub fn rms_norm(self, m: &Match, weight: Option<Formula>) -> Option<Term> {
        let (x, eps) = self.operands(m)?;
        Term::call(RmsNorm { dims: m.dims()?, eps }, [x].into_iter().chain(self.row(m, weight)?))
    }

    pub fn rms_norm_backward(self, m: &Match, g: Formula, share: Formula) -> Option<Term> {
        self.are_means(m, &[share])?;
        let (x, eps) = self.operands(m)?;
        Term::call(RmsNormBackward { dims: m.dims()?, eps, weight_grad: false }, [m.input(g)?, x])
    }

    pub fn layer_norm(self, m: &Match, w: Option<Formula>, b: Option<Formula>) -> Option<Term> {
        let (x, eps) = self.operands(m)?;
        translation::layer_norm(x, self.row(m, w)?, self.row(m, b)?, eps)
    }

    pub fn layer_norm_backward(self, m: &Match, g: Formula, shares: [Formula; 2]) -> Option<Term> {
        self.are_means(m, &shares)?;
        let ((x, eps), dims) = (self.operands(m)?, m.dims()?);
        let backward = LayerNormBackward { dims, eps, weight_grad: false, bias_grad: None };
        Term::call(backward, [m.input(g)?, x])
    }

    /// `x` is `[batch, groups, the rest]`, and the result `[batch, channels, ..]`.
    pub fn group_norm(self, m: &Match, w: Formula, b: Formula) -> Option<Term> {
        let (x, eps) = self.operands(m)?;
        let (&[batch, groups, _], &[same_batch, channels, ref rest @ ..]) = (x.shape(), m.shape())
        else {
            return None;
        };
        require(batch == same_batch && channels.is_multiple_of(groups))?;
        let parameter = |formula| {
            let term = m.input(formula)?;
            require(term.shape().get(1) == Some(&channels))?;
            term.reshaped(&[groups, channels / groups, 1])
        };
        let x = x.reshaped(&[batch, groups, channels / groups, rest.iter().product()])?;
        let norm = GroupNorm { eps, has_weight: true, has_bias: true };
        Term::call(norm, [x, parameter(w)?, parameter(b)?])?.reshaped(m.shape())
    }
}

/// Requires that the operation of each formula has the number beside it, up to rounding.
pub fn require_numbers<const N: usize>(m: &Match, numbers: [(Formula, f64); N]) -> Option<()> {
    require(numbers.iter().all(|&(f, number)| m.number(f).is_some_and(|x| m.is_same(x, number))))
}

pub fn vector_norm(m: &Match, x: Formula, p: f64) -> Option<Term> {
    let x = m.input(x)?;
    let norm = Norm { dims: m.dims()?, p, dtype: x.dtype() };
    x.then(norm)
}

/// `spread` is `g` in the shape in which it meets `x`.
pub fn vector_norm_backward(m: &Match, [g, spread, x]: [Formula; 3], p: f64) -> Option<Term> {
    let (dims, whole) = (m.dims()?, &m.node(x)?.shape);
    let reduced = dims.collapse(whole);
    let is_reduced = |f| m.node(f).is_some_and(|node| node.shape[..] == reduced[..]);
    require(is_reduced(spread) && (is_reduced(g) || dims == DimSet::from_iter(0..whole.len())))?;
    let g = m.input(g)?.reshaped(&reduced)?;
    if p == 2.0 {
        return arithmetic(m.input(x)?, Mul, arithmetic(g, Div, vector_norm(m, x, p)?)?);
    }
    let dx = Term::call(NormBackward { dims, p }, [g, m.input(x)?])?;
    if p == 1.0 {
        return Some(dx);
    }
    // At a vector of zeros Burn's gradient is NaN, and our kernel's is PyTorch's 0. To keep Burn's,
    // `dx` is multiplied by `size / size`, where `size` is 0 for such a vector and is finite and
    // above 0 for any other.
    let size = || vector_norm(m, x, f64::INFINITY)?.then(Tanh);
    arithmetic(dx, Mul, arithmetic(size()?, Div, size()?)?)
}

/// The sum of a batch of products is one product, with longer sums.
pub fn summed_product(m: &Match, a: Formula, b: Formula) -> Option<Term> {
    let (a, b) = (m.input(a)?, m.input(b)?);
    let batch = a.shape().len().checked_sub(2)?;
    require(
        b.shape().get(..batch)? == &a.shape()[..batch] && m.dims()?.iter().all(|dim| dim < batch),
    )?;
    translation::weight_gradient(a.transposed()?, b)?.reshaped(m.shape())
}

/// One step of Adam or AdamW. All but the tensors are operations whose numbers it needs.
#[derive(Clone, Copy)]
pub struct Adam {
    /// The parameter, its gradient, and the two moments.
    pub tensors: [Formula; 4],
    /// For each moment, what it keeps of itself and what it takes of the gradient.
    pub shares: [[Formula; 2]; 2],
    /// Each moment's bias correction.
    pub corrections: [Formula; 2],
    pub decayed: Formula,
    /// The root of the second moment, plus epsilon.
    pub root: Formula,
    pub step: Formula,
}

impl Adam {
    pub fn step(self, m: &Match) -> Option<Term> {
        let beta = |[kept, taken]: [Formula; 2]| {
            let beta = m.number(kept)?;
            require_numbers(m, [(taken, 1.0 - beta)]).map(|()| beta)
        };
        let factor = |f| m.number(f).unwrap_or(1.0);
        let settings = AdamW {
            beta1: beta(self.shares[0])?,
            beta2: beta(self.shares[1])?,
            eps: m.number(self.root)?,
            decay: factor(self.decayed),
            step_size: factor(self.step) * factor(self.corrections[0]),
            root_correction: factor(self.corrections[1]).sqrt(),
        };
        let tensors: Vec<Term> = self.tensors.iter().map(|&x| m.input(x)).collect::<Option<_>>()?;
        // In halves Burn rounds each of those numbers first, which changes them by much.
        require(matches!(tensors[0].dtype(), DType::F32 | DType::F64))?;
        Term::call(settings, tensors)
    }
}
