//! One step of the AdamW optimizer.

use super::prelude::*;

/// `param, grad, m, v → param, m, v`, where `m` and `v` are the running means of `grad` and `grad²`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct AdamW {
    pub beta1: f64,
    pub beta2: f64,
    pub eps: f64,
    /// What weight decay leaves of the parameter.
    pub decay: f64,
    /// The learning rate, with the bias correction of `m`.
    pub step_size: f64,
    /// The bias correction of `√v`.
    pub root_correction: f64,
}

impl Operator for AdamW {
    const NAME: &'static str = "adam_w";
    const PLACEMENT: Placement = Placement { order_of: Some(0), in_place: true };

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let [param, _, m, v] = check::exactly(inputs)?;
        for (name, x) in ["param", "grad", "m", "v"].into_iter().zip(inputs) {
            check::floats_of_shape(name, x, &param.shape)?;
        }
        Ok(smallvec![param.clone(), m.clone(), v.clone()])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        None
    }

    fn gradient(&self, _: &[Spec], _: &[bool]) -> Option<Gradient> {
        None
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let (inputs, outputs) = tensors::<4, 3>(inputs, outputs);
        let mut nest = Nest::elementwise();
        let inputs = inputs.map(|x| nest.input(x));
        let outputs = outputs.each_mut().map(|y| nest.output(y));
        nest.run_floats(Cost::Light, Step { settings: *self, inputs, outputs });
        Ok(())
    }
}

struct Step {
    settings: AdamW,
    inputs: [In; 4],
    outputs: [Out; 3],
}

impl FloatKernel for Step {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let AdamW { beta1, beta2, eps, decay, step_size, root_correction } = self.settings;
        with!(group.map(self.inputs, [], self.outputs), move |[param, grad, m, v], []| {
            let m = grad.mul_add(m.full(1.0 - beta1), m * m.full(beta1));
            let v = (grad * v.full(1.0 - beta2)).mul_add(grad, v * v.full(beta2));
            let step = m / v.sqrt().mul_add(v.full(root_correction), v.full(eps));
            [step.mul_add(m.full(-step_size), param * m.full(decay)), m, v]
        });
    }
}
