//! Burn's fused attention, where it means what PyTorch's does.
//!
//! Where Burn cannot fuse, it silently uses separate kernels that keep the scores in the inputs'
//! dtype, in which halves overflow. So it gets only calls that its fused kernel takes.

use burn_aten_ops::{Checked, DType, operators::attention::Attention};
use burn_backend::{
    DType as BurnDType,
    ops::{AttentionModuleOptions, ModuleOps},
};
use burn_cubecl::{
    CubeBackend,
    cubecl::ir::{ElemType, FloatKind},
    kernel::attention::AttentionStrategy,
    tensor::CubeTensor,
};

use super::{
    layout::is_readable,
    tensor::{layout_of, row_major, spec_of, widest_vector, with_layout},
};

/// The side of a tensor core's matrices.
const TILE: usize = 16;

/// The most queries that one of Burn's cubes takes. It has no kernel for a part of them.
const QUERY_BLOCK: usize = 8 * TILE;

/// A cube keeps whole heads in its registers and its shared memory.
const LARGEST_HEAD: usize = 128;

/// Whether [`attend`] can run a call that has no mask.
pub(super) fn applies(call: &Attention, q: &CubeTensor, k: &CubeTensor, v: &CubeTensor) -> bool {
    let [q_shape, k_shape, v_shape] = [q, k, v].map(|x| spec_of(x).shape);
    let (queries, keys, head_size) = (q_shape[2], k_shape[2], q_shape[3]);

    // Its tiles are f16 whatever the dtype. It has one scale, and no groups of heads. Its causal mask
    // ends at the last key, where PyTorch's starts at the first.
    let means_the_same = q.dtype == BurnDType::F16
        && (call.scale * (head_size as f64).sqrt() - 1.0).abs() < f64::from(f32::EPSILON)
        && q_shape[1] == k_shape[1]
        && (!call.causal || queries == keys);

    // With few queries the separate kernels compete. If the scores are far from square, it picks
    // tiles that do not fit its second product.
    let is_fused = queries.is_multiple_of(QUERY_BLOCK)
        && keys.is_multiple_of(TILE)
        && [head_size, v_shape[3]]
            .iter()
            .all(|&len| len.is_multiple_of(TILE) && len <= LARGEST_HEAD)
        && queries > head_size.next_power_of_two()
        && queries.max(keys) < 4 * queries.min(keys);

    means_the_same && is_fused && can_fuse(q)
}

/// Whether the device of `x` has the tensor cores, and Burn the autotuning, without which it never fuses.
fn can_fuse(x: &CubeTensor) -> bool {
    let [half, single] = [FloatKind::F16, FloatKind::F32].map(ElemType::Float);
    let has_cores = x.client.properties().features.matmul.cmma.iter().any(|cores| {
        [cores.a_type, cores.b_type, cores.cd_type] == [half, half, single]
            && [cores.m, cores.n, cores.k] == [TILE as u32; 3]
    });
    has_cores && !matches!(AttentionStrategy::default(), AttentionStrategy::Fallback)
}

pub(super) fn attend(
    call: &Attention,
    q: &CubeTensor,
    k: &CubeTensor,
    v: &CubeTensor,
) -> Checked<CubeTensor> {
    let options = AttentionModuleOptions { scale: None, softcap: None, is_causal: call.causal };
    let (q, k, v) = (in_vectors(q)?, in_vectors(k)?, in_vectors(v)?);
    Ok(CubeBackend::attention(q, k, v, None, None, options))
}

/// `x`, or a copy of it. The kernel loads vectors along the last dim without a look at the strides.
fn in_vectors(x: &CubeTensor) -> Checked<CubeTensor> {
    let layout = layout_of(x);
    if layout.strides[3] == 1 && layout.is_disjoint() && is_readable(&layout, widest_vector(x)) {
        Ok(with_layout(x, &layout))
    } else {
        row_major(x, DType::F16)
    }
}
