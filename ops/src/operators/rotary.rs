//! Rotary position embedding: each pair `(i, i + half)` of the last dim turns by its own angle.

use super::prelude::*;

/// `x, cos, sin → y`. `cos` and `sin` broadcast to a half of `x`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rotary {
    /// Whether it turns the other way, which is also its backward pass.
    pub inverse: bool,
}

impl Operator for Rotary {
    const NAME: &'static str = "rotary";
    const PLACEMENT: Placement = Placement { order_of: Some(0), in_place: false };

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let [x, cos, sin] = check::exactly(inputs)?;
        check::float("x", x.dtype)?;
        let mut half = x.shape.clone();
        match half.last_mut() {
            Some(size) if size.is_multiple_of(2) => *size /= 2,
            _ => return Err(check::wrong_shape("x", "of an even size in its last dim", x)),
        }
        if cos.shape.len() != half.len() || cos.shape.last() != half.last() {
            let (expected, found) = (half.to_vec(), cos.shape.to_vec());
            return Err(ErrorKind::ShapeMismatch { argument: "cos", expected, found });
        }
        check::float("cos", cos.dtype)?;
        check::broadcasts("cos", cos, &half)?;
        check::floats_of_shape("sin", sin, &cos.shape)?;
        Ok(smallvec![x.clone()])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        None
    }

    fn gradient(&self, _: &[Spec], wanted: &[bool]) -> Option<Gradient> {
        let back = Self { inverse: !self.inverse };
        (!wanted[1] && !wanted[2])
            .then(|| Gradient::new(back, [1, 2].map(Saved::Input), [0]).recomputed())
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let ([x, cos, sin], [y]) = tensors(inputs, outputs);
        let last = x.shape().len() - 1;
        let half = x.shape()[last] / 2;
        let ([a, b], [mut low, mut high]) =
            (x.split_at(last, half), y.reborrow().split_at(last, half));
        let mut nest = Nest::elementwise();
        let inputs = [&a, &b, cos, sin].map(|x| nest.input(x));
        let outputs = [nest.output(&mut low), nest.output(&mut high)];
        let direction = if self.inverse { -1.0 } else { 1.0 };
        nest.run_floats(Cost::Heavy, Forward { direction, inputs, outputs });
        Ok(())
    }
}

struct Forward {
    direction: f64,
    /// The halves of `x`, then `cos` and `sin`.
    inputs: [In; 4],
    outputs: [Out; 2],
}

impl FloatKernel for Forward {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let Self { direction, inputs, outputs } = *self;
        with!(group.map(inputs, [], outputs), move |[a, b, cos, sin], []| {
            let sin = sin * sin.full(direction);
            [a.mul_add(cos, -b * sin), b.mul_add(cos, a * sin)]
        });
    }
}
