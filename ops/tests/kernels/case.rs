//! Every kind of call, with operands that suit it.

use std::fmt;

use burn_aten_ops::{
    DType,
    plan::{Activation, Call, DimSet, Dims, Side, SoftmaxForm, Span},
};

use crate::{
    generate::{Arrangement, FLOATS, Fill, Rng},
    host::Host,
    reference::{self, Want},
};

const ORDERS: [f64; 9] = [2.0, 1.0, f64::INFINITY, f64::NEG_INFINITY, 0.0, 3.0, 0.5, -1.0, -2.5];

/// What the calls work on. One that takes a single dim takes the last of `dims`.
#[derive(Clone, Debug)]
pub struct Problem {
    pub shape: Dims,
    pub dims: DimSet,
    pub dtype: DType,
    pub arrangement: Arrangement,
    pub fill: Fill,
    /// Whether the other operands and the result draw their own layouts and float dtypes.
    pub mixed: bool,
}

/// A call, and whether it gets its optional operand: a weight or an imaginary part.
pub type Form = (Call, bool);

pub struct Case {
    pub call: Call,
    pub inputs: Vec<Host>,
    fill: Fill,
}

impl Problem {
    /// Ordinary, contiguous `f32`.
    pub fn plain(shape: &[usize], dims: &[usize]) -> Self {
        Self {
            shape: Dims::from_slice(shape),
            dims: dims.iter().copied().collect(),
            dtype: DType::F32,
            arrangement: Arrangement::Contiguous,
            fill: Fill::Ordinary,
            mixed: false,
        }
    }

    /// Any float dtype, layout and fill.
    pub fn random(shape: &[usize], dims: &[usize], rng: &mut Rng) -> Self {
        Self {
            dtype: rng.pick(&FLOATS),
            arrangement: rng.pick(&Arrangement::ALL),
            fill: rng.pick(&Fill::ALL),
            ..Self::plain(shape, dims)
        }
    }

    /// Every call that this problem admits.
    pub fn forms(&self, rng: &mut Rng) -> Vec<Form> {
        let (dims, dim, dtype) = (self.dims, self.dim(), self.other_dtype(rng));
        let grown = |&size: &usize| (size + 3, Span::run(1, size));
        let (mut shape, mut spans): (Dims, Vec<Span>) = self.shape.iter().map(grown).unzip();
        if self.shape[dim] > 1 && rng.one_in(2) {
            (shape[dim], spans[dim].step) = (2 * self.shape[dim] + 1, 2);
        }
        let mut calls = vec![Call::Copy, Call::Pad { shape, spans: spans.into() }];
        let comparable = dims.extent(&self.shape) > 0;
        if comparable {
            let sides = [Some(Side::Min), Some(Side::Max), None];
            calls.extend(sides.map(|side| Call::Extrema { dims, side, nans_tie: false }));
            calls.extend([Side::Min, Side::Max].map(|side| Call::ArgExtremum {
                dims,
                side,
                index: rng.pick(&[DType::I64, DType::I32]),
            }));
        }
        let mut optional = Vec::new();
        if self.dtype.is_float() {
            use Activation::*;
            for f in [Sigmoid, Silu, Gelu, GeluTanh] {
                calls.extend([Call::Activate(f), Call::ActivateBackward(f)]);
                calls.extend([Call::Gate(f), Call::GateBackward(f)]);
            }
            calls.extend([Call::Glu { dim, dtype }, Call::GluBackward { dim }, Call::Sum { dims }]);
            for form in [SoftmaxForm::Plain, SoftmaxForm::Safe, SoftmaxForm::Log] {
                calls.push(Call::Softmax { dim, form, dtype });
                calls.push(Call::SoftmaxBackward { dim, form, dtype });
            }
            if comparable {
                calls
                    .extend([false, true].map(|nans_tie| Call::ExtremaBackward { dims, nans_tie }));
                calls.push(Call::Scatter { dim, len: self.shape[dim] });
            }
            for p in ORDERS {
                optional.extend([Call::Norm { dims, p, dtype }, Call::NormBackward { dims, p }]);
            }
            let (dims, eps): (DimSet, _) =
                ((dims.iter().next().unwrap()..self.shape.len()).collect(), 1e-5);
            optional.push(Call::RmsNorm { dims, eps });
            optional.extend([false, true].map(|weight_grad| Call::RmsNormBackward {
                dims,
                eps,
                weight_grad,
            }));
        }
        let mut forms: Vec<Form> = calls.into_iter().map(|call| (call, false)).collect();
        for call in optional {
            if !matches!(call, Call::RmsNormBackward { weight_grad: true, .. }) {
                forms.push((call.clone(), false));
            }
            forms.push((call, true));
        }
        forms
    }

    /// The operand under test has this problem's fill. Gradients and weights are ordinary.
    pub fn case(&self, (call, optional): Form, rng: &mut Rng) -> Case {
        let (shape, fill) = (&self.shape, self.fill);
        let mut doubled = shape.clone();
        doubled[self.dim()] *= 2;
        let reduced = self.dims.collapse(shape);
        let x = |shape: &[usize], rng: &mut Rng| {
            let values = fill.values(self.dtype, shape.iter().product(), rng);
            Host::new(self.dtype, self.arrangement.layout(shape, rng), values)
        };
        let other = |shape: &[usize], rng: &mut Rng| {
            let dtype = self.other_dtype(rng);
            let values = Fill::Ordinary.values(dtype, shape.iter().product(), rng);
            Host::new(dtype, self.other_arrangement(rng).layout(shape, rng), values)
        };
        let result = |forward: Call, x: &Host, shape: &[usize], rng: &mut Rng| {
            let values = reference::run(&forward, std::slice::from_ref(x)).swap_remove(0);
            let layout = self.other_arrangement(rng).disjoint().layout(shape, rng);
            Host::new(x.dtype, layout, values.into_iter().map(Want::value))
        };
        let mut inputs = match call {
            Call::ActivateBackward(_) | Call::RmsNormBackward { .. } => {
                vec![other(shape, rng), x(shape, rng)]
            }
            Call::Gate(_) => vec![x(shape, rng), other(shape, rng)],
            Call::GateBackward(_) => vec![other(shape, rng), x(shape, rng), other(shape, rng)],
            Call::Glu { .. } => vec![x(&doubled, rng)],
            Call::GluBackward { .. } => vec![other(shape, rng), x(&doubled, rng)],
            Call::SoftmaxBackward { dim, form, dtype } => {
                let y = result(Call::Softmax { dim, form, dtype }, &x(shape, rng), shape, rng);
                vec![other(shape, rng), y]
            }
            Call::ExtremaBackward { dims, nans_tie } => {
                let (x, side) = (x(shape, rng), Some(rng.pick(&[Side::Min, Side::Max])));
                let values = result(Call::Extrema { dims, side, nans_tie }, &x, &reduced, rng);
                vec![other(&reduced, rng), x, values]
            }
            Call::Scatter { dim, len } => {
                let shape = DimSet::one(dim).collapse(shape);
                let (grad, dtype) = (x(&shape, rng), rng.pick(&[DType::I64, DType::I32]));
                let layout = self.other_arrangement(rng).layout(&shape, rng);
                vec![
                    grad,
                    Host::new(dtype, layout, std::iter::repeat_with(|| rng.below(len) as f64)),
                ]
            }
            Call::NormBackward { .. } => vec![other(&reduced, rng), x(shape, rng)],
            _ => vec![x(shape, rng)],
        };
        match call {
            Call::RmsNorm { dims, .. } | Call::RmsNormBackward { dims, .. } if optional => {
                inputs.push(other(&dims.complement(shape.len()).remove(shape), rng));
            }
            _ if optional => inputs.push(x(shape, rng)),
            _ => {}
        }
        Case { call, inputs, fill }
    }

    /// One case of every form.
    pub fn cases(self, mut rng: Rng) -> impl Iterator<Item = Case> {
        self.forms(&mut rng).into_iter().map(move |form| self.case(form, &mut rng))
    }

    fn dim(&self) -> usize {
        self.dims.iter().next_back().unwrap()
    }

    fn other_dtype(&self, rng: &mut Rng) -> DType {
        if self.mixed { rng.pick(&FLOATS) } else { self.dtype }
    }

    fn other_arrangement(&self, rng: &mut Rng) -> Arrangement {
        if self.mixed || rng.one_in(3) { rng.pick(&Arrangement::ALL) } else { self.arrangement }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} on {:?} values", self.call, self.fill)?;
        self.inputs.iter().try_for_each(|x| write!(f, "\n    {} {:?}", x.dtype, x.layout))
    }
}
