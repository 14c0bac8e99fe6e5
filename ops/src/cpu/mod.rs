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

enum Place {
    New(Unwritten),
    Given(Produced),
}

/// Runs `call`. Its first output goes to `out` if that is a float tensor of the right shape and
/// dtype, or else over a [`Source::Unique`] input if the call allows it.
pub fn run(
    call: &Call,
    inputs: &[Source<'_>],
    out: Option<Output<'_>>,
) -> Checked<SmallVec<[Produced; 2]>> {
    let specs: SmallVec<[Spec; 3]> = inputs.iter().map(|input| input.operand().spec()).collect();
    let layouts: SmallVec<[&Layout; 3]> = inputs.iter().map(|x| &x.operand().layout).collect();

    let mut places = SmallVec::<[Place; 2]>::new();
    let mut outputs = SmallVec::<[Operand<'_>; 2]>::new();
    for spec in call.outputs(&specs)? {
        let layout = call.output_layout(&layouts, &spec.shape);
        let first = places.is_empty();
        let given = first.then(|| donated(call, inputs, out.as_ref(), &spec, &layout)).flatten();
        if let Some((produced, operand)) = given {
            outputs.push(operand.clone());
            places.push(Place::Given(produced));
        } else {
            let mut buffer = Unwritten::new(spec.dtype, layout)?;
            // SAFETY: `places` keeps the buffer until the kernel has returned.
            outputs.push(unsafe { buffer.operand() });
            places.push(Place::New(buffer));
        }
    }

    let operands: SmallVec<[&Operand<'_>; 3]> = inputs.iter().map(Source::operand).collect();
    kernels::run(call, &operands, &outputs)?;
    let finish = |place| match place {
        // SAFETY: a kernel that succeeds has written every element of every output.
        Place::New(buffer) => Produced::Fresh(unsafe { buffer.assume_written() }),
        Place::Given(produced) => produced,
    };
    Ok(places.into_iter().map(finish).collect())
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
