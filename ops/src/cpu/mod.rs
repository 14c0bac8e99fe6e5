//! The CPU engine. It knows no operator.
//!
//! `walk` cuts any layout into tiles, and hands them to a kernel on several threads. `moves` copies
//! and fills. `matrix` multiplies. `simd` holds the vector arithmetic and the data movement under all
//! three, and `pool` the memory of outputs.
//!
//! All `unsafe` code is in here, and a kernel that has none cannot cause undefined behaviour. A
//! kernel that breaks one of these rules panics instead:
//!
//! - It writes only to an [`Output`], and reads only an [`Input`] or its own
//!   [`draft`](walk::Tile::draft) of an output.
//! - No two threads write one element, or write one that another reads.
//! - It writes every element of each output.

mod buffer;
pub(crate) mod matrix;
pub mod moves;
pub mod pool;
pub(crate) mod simd;
mod tensor;
pub(crate) mod threads;
pub mod walk;

use std::cell::Cell;

use smallvec::SmallVec;

pub use buffer::{Buffer, Memory};
pub use simd::{
    combine::Add,
    level::{Level, levels, with_level},
    math::Floats,
};
pub use tensor::{Input, Output, Source};

use crate::{
    Checked,
    operator::Call,
    shape::{Layout, Spec, Specs},
};

/// Where an output is.
#[derive(Debug)]
pub enum Produced {
    /// In a new buffer.
    Fresh(Buffer),
    /// Over this input, whose layout and dtype it keeps.
    Input(usize),
    /// In `out`.
    Out,
}

/// Runs `call`. Its first output goes to `out` if that is a float tensor of the right shape and
/// dtype, or else over a [`Source::Unique`] input if the call allows it.
pub fn run(call: &Call, sources: &[Source<'_>], out: Option<Output<'_>>) -> Checked<Vec<Produced>> {
    run_in(Memory::Heap, call, sources, out)
}

/// [`run`], with new buffers from `memory`.
pub fn run_in(
    memory: Memory,
    call: &Call,
    sources: &[Source<'_>],
    out: Option<Output<'_>>,
) -> Checked<Vec<Produced>> {
    let inputs: SmallVec<[&Input<'_>; 4]> = sources.iter().map(Source::input).collect();
    let specs = call.outputs(&inputs.iter().map(|x| x.spec()).collect::<Specs>())?;
    let placement = call.placement();

    // A `Produced` is large, so a `Vec` costs less here than moving a `SmallVec` of them about.
    let mut produced = Vec::with_capacity(specs.len());
    let mut reused = None;
    for spec in &specs {
        let layout = placement.layout(&spec.shape, |input| inputs[input].layout());
        if produced.is_empty()
            && let Some((place, output)) =
                reusable(sources, placement.in_place, out.as_ref(), spec, &layout)
        {
            reused = Some(output);
            produced.push(place);
        } else {
            produced.push(Produced::Fresh(Buffer::new(spec.dtype, layout, memory)?));
        }
    }

    let unwritten = Cell::new(0);
    let mut outputs = Vec::with_capacity(specs.len());
    // SAFETY: no kernel sees `reused` itself, so this is the only way to write to it.
    outputs.extend(reused.map(|output| unsafe { output.alias(&unwritten) }));
    for place in &mut produced {
        if let Produced::Fresh(buffer) = place {
            outputs.push(buffer.output());
        }
    }
    if inputs.iter().all(|x| !x.layout().is_empty()) {
        call.cpu(&inputs, &mut outputs)?;
    } else if let Some(value) = call.value_over_nothing() {
        outputs.iter_mut().for_each(|output| moves::fill(output, value));
    }
    drop(outputs);

    let is_written = |place: &Produced| match place {
        Produced::Fresh(buffer) => buffer.is_written(),
        Produced::Input(_) | Produced::Out => unwritten.get() == 0,
    };
    assert!(produced.iter().all(is_written), "{call:?} must write all of its outputs");
    Ok(produced)
}

/// A buffer of the caller's that can take an output which would otherwise get `layout`.
fn reusable<'a>(
    sources: &'a [Source<'a>],
    in_place: bool,
    out: Option<&'a Output<'a>>,
    spec: &Spec,
    layout: &Layout,
) -> Option<(Produced, &'a Output<'a>)> {
    let fits = |x: &Output<'_>| x.dtype() == spec.dtype && x.layout().shape == spec.shape;
    if let Some(out) = out
        && spec.dtype.is_float()
        && fits(out)
        && out.layout().is_disjoint()
    {
        return Some((Produced::Out, out));
    }
    sources.iter().enumerate().find_map(|(position, source)| match source {
        Source::Unique(x) if in_place && fits(x) && x.layout().steps_like(layout) => {
            Some((Produced::Input(position), x))
        }
        _ => None,
    })
}
