"""The operators that burn-aten has, sorted by how their errors behave."""


def names(text: str) -> set[str]:
    return {name if "." in name else f"{name}.default" for name in text.split()}


# These pick or round elements, or give no floats, so their answers have no tolerance.
EXACT = names(
    """embedding index_select gather index.Tensor cat concat stack roll flip repeat
    repeat_interleave.self_int pad constant_pad_nd tril triu _to_copy floor ceil
    where.self where.ScalarSelf where.ScalarOther where.Scalar masked_fill.Scalar masked_fill.Tensor
    max min max.dim min.dim amax amin aminmax argmax argmin max_pool1d max_pool2d
    eq.Tensor eq.Scalar ne.Tensor ne.Scalar lt.Tensor lt.Scalar le.Tensor le.Scalar
    gt.Tensor gt.Scalar ge.Tensor ge.Scalar isnan isinf any any.dim all all.dim
    __and__.Tensor __and__.Scalar __or__.Tensor __or__.Scalar __xor__.Tensor __xor__.Scalar
    bitwise_and.Tensor bitwise_and.Scalar bitwise_or.Tensor bitwise_or.Scalar bitwise_xor.Tensor
    bitwise_xor.Scalar bitwise_not logical_and logical_or logical_not"""
)
NORMS = names("norm.Scalar norm.ScalarOpt_dim linalg_vector_norm")
ARITHMETIC = names(
    "add.Tensor add.Scalar sub.Tensor sub.Scalar rsub.Tensor rsub.Scalar mul.Tensor mul.Scalar neg"
)
# The error of these follows the size of each result.
FUNCTIONS = names(
    """div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode floor_divide remainder.Tensor
    remainder.Scalar reciprocal pow.Tensor_Scalar pow.Tensor_Tensor pow.Scalar square outer diff
    abs sign exp log log1p sqrt rsqrt sin cos erf maximum minimum max.other min.other
    clamp clamp.Tensor clamp_min clamp_min.Tensor clamp_max clamp_max.Tensor
    gelu silu sigmoid tanh glu relu relu6 leaky_relu elu softplus hardtanh hardsigmoid hardswish
    _softmax softmax.int _safe_softmax _log_softmax log_softmax.int logsumexp cross_entropy_loss
    rms_norm _weight_norm upsample_nearest1d.vec upsample_nearest2d.vec"""
)
# These add up terms of either sign, so their error follows the terms' size and not the result's.
SUMS = names(
    """linear matmul mm bmm addmm baddbmm sum sum.dim_IntList mean mean.dim cumsum
    conv1d conv1d.padding conv2d conv2d.padding conv_transpose1d conv_transpose2d.input
    avg_pool1d avg_pool2d adaptive_avg_pool1d adaptive_avg_pool2d _adaptive_avg_pool2d"""
)
# A small result of these is a difference of terms about as large as the largest result.
MIXTURES = names(
    """scaled_dot_product_attention layer_norm group_norm batch_norm lstm.input gru.input
    upsample_linear1d.vec upsample_bilinear2d.vec upsample_bicubic2d.vec"""
)
OPERATORS = EXACT | NORMS | ARITHMETIC | FUNCTIONS | SUMS | MIXTURES
# Each gradient of these is a sum of products, in which no value of an argument is a special case.
LINEAR = SUMS | ARITHMETIC | names("embedding index_select gather index.Tensor cat stack")
