//! What `docs/accuracy.md` states of a `log_softmax` near zero. Its tables are tested in `bench`.

use burn_aten_ops::{
    DType, cpu,
    operators::softmax::{Softmax, SoftmaxForm},
    shape::Layout,
};
use burn_aten_samples::{Case, generate::Rng, host::Host};

#[test]
fn log_softmax_near_zero_has_a_small_absolute_error() {
    let call = Softmax { dim: 1, form: SoftmaxForm::Log, dtype: DType::F32 };
    let (mut rng, layout) = (Rng(0), Layout::contiguous(&[1 << 17, 2]));
    let values: Vec<f64> = (0..layout.len()).map(|_| 10.0 * rng.signed()).collect();
    let case = Case::new(call, [Host::new(DType::F32, layout, values)]);
    let wants = case.wants().remove(0);
    for level in cpu::levels() {
        let found = cpu::with_level(level, || case.on_cpu())[0].values();
        for (found, want) in found.into_iter().zip(wants.iter().map(|want| want.value())) {
            let size = 1f32.max(want.abs() as f32);
            let allowed = 2.0 * f64::from(size.next_up() - size);
            assert!((found - want).abs() <= allowed, "{found}, not {want}");
        }
    }
}
