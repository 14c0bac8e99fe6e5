//! What the operators are sampled on, and the way from a sample to its tensors.

use burn_aten_ops::{
    DType,
    operator::Call,
    shape::{DimSet, Dims, Layout, Spec, View},
};

use crate::{
    Case,
    generate::{Arrangement, FLOATS, Fill, Rng},
    host::Host,
    operators, reference,
    reference::Want,
};

/// What the calls work on. One that takes a single dim takes the last of `dims`.
#[derive(Clone, Debug)]
pub struct Problem {
    pub shape: Dims,
    pub dims: DimSet,
    pub dtype: DType,
    pub arrangement: Arrangement,
    pub fill: Fill,
    /// Whether the other inputs and the result draw their own layouts and float dtypes.
    pub mixed: bool,
    /// Whether one in three of the other inputs draws its own layout, even if not `mixed`.
    pub strays: bool,
}

/// A call, and how to make each of its inputs. It holds no data, so it can be of any size.
#[derive(Clone, Debug)]
pub struct Sample {
    pub call: Call,
    pub inputs: Vec<Recipe>,
}

/// How to make one input.
#[derive(Clone, Debug)]
pub struct Recipe {
    pub spec: Spec,
    values: Values,
}

#[derive(Clone, Debug)]
enum Values {
    /// It is the tensor under test, with the problem's layout and fill.
    Tested,
    Ordinary,
    /// Ordinary, and well above zero.
    Positive,
    /// Indices below this.
    Below(usize),
    /// The first result of this call on the tensor under test.
    ResultOf(Call),
}

impl Recipe {
    /// Ordinary values, as gradients and weights have.
    pub(crate) fn ordinary(shape: &[usize], dtype: DType) -> Self {
        Self { spec: Spec::new(shape, dtype), values: Values::Ordinary }
    }

    pub(crate) fn indices(shape: &[usize], dtype: DType, below: usize) -> Self {
        Self { spec: Spec::new(shape, dtype), values: Values::Below(below) }
    }

    /// The same with values well above zero, as a divisor has.
    pub(crate) fn positive(self) -> Self {
        Self { values: Values::Positive, ..self }
    }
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
            strays: true,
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

    /// Every sample of every operator that this problem admits.
    pub fn samples(&self, rng: &mut Rng) -> Vec<Sample> {
        operators::samples(self, rng)
    }

    /// One case of every sample.
    pub fn cases(self, mut rng: Rng) -> impl Iterator<Item = Case> {
        self.samples(&mut rng).into_iter().map(move |sample| self.case(sample, None, &mut rng))
    }

    /// Makes the tensors of `sample`. The first tensor under test is `given`, if that has as
    /// many elements.
    pub fn case(&self, sample: Sample, mut given: Option<&Host>, rng: &mut Rng) -> Case {
        let mut tested = |spec: &Spec, rng: &mut Rng| {
            let len: usize = spec.shape.iter().product();
            match given.take_if(|x| x.dtype == spec.dtype && x.layout.len() == len) {
                Some(x) => reshaped(x, &spec.shape),
                None => {
                    let values = self.fill.values(spec.dtype, len, rng);
                    Host::new(spec.dtype, self.arrangement.layout(&spec.shape, rng), values)
                }
            }
        };
        let (mut inputs, mut tested_at) = (Vec::<Host>::new(), None);
        for Recipe { spec, values } in sample.inputs {
            let (mut arrangement, len) = (self.other_arrangement(rng), spec.shape.iter().product());
            let values = match values {
                Values::Tested => {
                    tested_at = Some(inputs.len());
                    inputs.push(tested(&spec, rng));
                    continue;
                }
                Values::Ordinary => Fill::Ordinary.values(spec.dtype, len, rng),
                Values::Positive => (0..len).map(|_| 2.0 + 1.5 * rng.signed()).collect(),
                Values::Below(bound) => (0..len).map(|_| rng.below(bound) as f64).collect(),
                Values::ResultOf(call) => {
                    let x = tested_at
                        .map_or_else(|| tested(&self.x().spec, rng), |at| inputs[at].clone());
                    arrangement = arrangement.disjoint();
                    reference::run(&call, &[x])
                        .swap_remove(0)
                        .into_iter()
                        .map(Want::value)
                        .collect()
                }
            };
            inputs.push(Host::new(spec.dtype, arrangement.layout(&spec.shape, rng), values));
        }
        Case { call: sample.call, inputs }
    }

    /// The tensor under test.
    pub(crate) fn x(&self) -> Recipe {
        self.tested(&self.shape)
    }

    /// The same in another shape.
    pub(crate) fn tested(&self, shape: &[usize]) -> Recipe {
        Recipe { spec: Spec::new(shape, self.dtype), values: Values::Tested }
    }

    /// Ordinary values, of any float dtype if the problem is mixed.
    pub(crate) fn other(&self, shape: &[usize], rng: &mut Rng) -> Recipe {
        Recipe::ordinary(shape, self.other_dtype(rng))
    }

    /// What `forward` makes of the tensor under test, which has `shape`.
    pub(crate) fn result_of(&self, forward: impl Into<Call>, shape: &[usize]) -> Recipe {
        Recipe { spec: Spec::new(shape, self.dtype), values: Values::ResultOf(forward.into()) }
    }

    /// The shape with one element for each lane.
    pub(crate) fn reduced(&self) -> Dims {
        self.dims.collapse(&self.shape)
    }

    /// The number of lanes, and their length.
    pub(crate) fn lanes(&self) -> [usize; 2] {
        [self.dims.complement(self.shape.len()), self.dims].map(|dims| dims.extent(&self.shape))
    }

    /// Whether the lanes have elements.
    pub(crate) fn has_elements(&self) -> bool {
        self.dims.extent(&self.shape) > 0
    }

    /// The dims from the first of `dims` to the last of all, and their sizes.
    pub(crate) fn trailing(&self) -> (DimSet, &[usize]) {
        let first = self.dims.iter().next().unwrap();
        ((first..self.shape.len()).collect(), &self.shape[first..])
    }

    pub(crate) fn dim(&self) -> usize {
        self.dims.iter().next_back().unwrap()
    }

    pub(crate) fn other_dtype(&self, rng: &mut Rng) -> DType {
        if self.mixed { rng.pick(&FLOATS) } else { self.dtype }
    }

    fn other_arrangement(&self, rng: &mut Rng) -> Arrangement {
        if self.mixed || self.strays && rng.one_in(3) {
            rng.pick(&Arrangement::ALL)
        } else {
            self.arrangement
        }
    }
}

/// `x` in another shape. It stays in its buffer if strides can express that.
fn reshaped(x: &Host, shape: &Dims) -> Host {
    let mut result = x.clone();
    if x.layout.shape != *shape {
        match x.layout.viewed(&View::Reshape(shape.clone())) {
            Some(layout) => result.layout = layout,
            None => result = Host::new(x.dtype, Layout::contiguous(shape), x.values()),
        }
    }
    result
}

/// `size` if it is at most `most`. Larger sizes wrap into the upper half of that range, so they
/// still vary.
pub(crate) fn capped(size: usize, most: usize) -> usize {
    if size <= most { size } else { most - size % most.div_ceil(2) }
}
