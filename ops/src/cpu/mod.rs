//! Runs a [`Call`] on the CPU.
//!
//! `kernels` says what each operator computes, on whole vectors. `walk` cuts any layout into tiles
//! and hands them to threads. `simd` holds the vector arithmetic and the data movement under both.

mod buffer;
mod kernels;
mod simd;
mod tensor;
mod threads;
mod walk;

use smallvec::SmallVec;

pub use buffer::Fresh;
pub use simd::level::{Level, levels, with_level};
pub use tensor::{Input, Output, Source};

use crate::plan::{Call, Checked, Layout, Spec};
use buffer::Unwritten;
use tensor::Operand;

/// Where an output is.
#[derive(Debug)]
pub enum Produced {
    /// In a new buffer.
    Fresh(Fresh),
    /// Over this input, whose layout and dtype it keeps.
    Input(usize),
    /// In `out`.
    Out,
}

/// Runs `call`. Its first output goes to `out` if that is a float tensor of the right shape and
/// dtype, or else over a [`Source::Unique`] input if the call allows it.
pub fn run(call: &Call, inputs: &[Source<'_>], out: Option<Output<'_>>) -> Checked<Vec<Produced>> {
    let operands: SmallVec<[&Operand<'_>; 3]> = inputs.iter().map(Source::operand).collect();
    let layouts: SmallVec<[&Layout; 3]> = operands.iter().map(|x| &x.layout).collect();
    let specs = call.outputs(&operands.iter().map(|x| x.spec()).collect::<Vec<Spec>>())?;

    // These elements are large. An allocation costs less than moving them about inline.
    let mut produced = Vec::with_capacity(specs.len());
    let mut outputs = Vec::with_capacity(specs.len());
    for spec in &specs {
        let layout = call.output_layout(&layouts, &spec.shape);
        if produced.is_empty()
            && let Some((place, operand)) = donated(call, inputs, out.as_ref(), spec, &layout)
        {
            outputs.push(operand.clone());
            produced.push(place);
        } else {
            let mut buffer = Unwritten::new(spec.dtype, layout)?;
            // SAFETY: `produced` keeps the buffer until the kernel has returned. It is handed out
            // only if that succeeds, and the kernel has then written every element of every output.
            unsafe {
                outputs.push(buffer.operand());
                produced.push(Produced::Fresh(buffer.assume_written()));
            }
        }
    }
    kernels::run(call, &operands, &outputs)?;
    Ok(produced)
}

/// A buffer of the caller's that can take an output which would otherwise get `layout`.
fn donated<'a>(
    call: &Call,
    inputs: &'a [Source<'a>],
    out: Option<&'a Output<'a>>,
    spec: &Spec,
    layout: &Layout,
) -> Option<(Produced, &'a Operand<'a>)> {
    let fits = |x: &Operand<'_>| x.dtype == spec.dtype && x.layout.shape == spec.shape;
    if let Some(Output { operand: out, .. }) = out
        && spec.dtype.is_float()
        && fits(out)
        && out.layout.is_disjoint()
    {
        return Some((Produced::Out, out));
    }
    inputs.iter().enumerate().find_map(|(position, input)| match input {
        Source::Unique(Output { operand: x, .. }) if call.can_overwrite() && fits(x) => {
            x.layout.steps_like(layout).then_some((Produced::Input(position), x))
        }
        _ => None,
    })
}
