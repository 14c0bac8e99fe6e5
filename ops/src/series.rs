//! Polynomials that the CPU and GPU kernels share, highest power first.
//!
//! Unless its comment says otherwise, each is the Chebyshev fit of the function on the range given.

/// A polynomial for each precision.
pub struct Series {
    /// Accurate to a few units in the last place of an `f32`.
    pub single: &'static [f64],
    /// The same for an `f64`.
    pub double: &'static [f64],
}

/// `(e^r - 1 - r) / r²`, for `|r| ≤ ln(2) / 2`. For `f32` it is instead the fit with the least
/// greatest relative error in `e^r`, which saves a term.
pub const EXP: Series = Series {
    single: &[0.008312520387030042, 0.041890157643872994, 0.16667114650359094, 0.499992314893685],
    double: &[
        2.5100375832561234e-08,
        2.7620075879983367e-07,
        2.7557268480310024e-06,
        2.4801521322368692e-05,
        0.00019841269863040545,
        0.0013888888917196719,
        0.008333333333330065,
        0.041666666666624164,
        0.16666666666666669,
        0.5000000000000001,
    ],
};

/// `ln(m) / s` in `s²`, where `s = (m - 1) / (m + 1)`, for `m` in `[1/√2, √2]`.
pub const LN: Series = Series {
    single: &[0.29924390479144986, 0.3997485051751905, 0.6666681533815119, 1.9999999986313182],
    double: &[
        0.14809710360655276,
        0.1531252814836419,
        0.18183631680229329,
        0.22222197056726048,
        0.2857142876064168,
        0.3999999999930234,
        0.6666666666666765,
        2.0,
    ],
};

/// The greatest `|x|` for [`TANH`].
pub const TANH_RANGE: f64 = 0.5;

/// `(tanh(x) - x) / x³` in `x²`.
pub const TANH: Series = Series {
    single: &[0.017988744405713235, -0.05338711063550242, 0.13330476491265034, -0.3333331108470009],
    double: &[
        5.946956589774769e-05,
        -0.00022107222975864633,
        0.0005849653729022644,
        -0.001454959384380466,
        0.0035920334653723926,
        -0.008863229270067843,
        0.021869488297234514,
        -0.05396825396361009,
        0.13333333333329825,
        -0.3333333333333333,
    ],
};

/// `N` in `2 Φ(-a) e^(a²/2) = N(a) / (N(a) + a M(a))`, for `a` from 0 to where `Φ(-a)` underflows:
/// 15 and 39. Unlike `1 + erf`, it keeps its relative accuracy in the tail, and near zero the rounding
/// of `N` cancels. The fit's relative error is at most 2.5e-8 and 1.2e-16, and in `f32` it is least near zero.
pub const TAIL_NUMERATOR: Series = Series {
    single: &[
        0.7979005467052226,
        8.143341639987234,
        37.58175841969233,
        91.59728992647337,
        106.94338178324452,
    ],
    double: &[
        2.759822760182652e-06,
        7.425750240919009e-05,
        0.0009781478334184941,
        0.008160466360478088,
        0.047161025405512876,
        0.19512917158490664,
        0.5780746512053965,
        1.1872790076945305,
        1.5491963689781625,
        1.0,
    ],
};

/// `M` of [`TAIL_NUMERATOR`]: by `a M(a)` the denominator exceeds the numerator.
pub const TAIL_EXCESS: Series = Series {
    single: &[1.0, 9.409266315871427, 39.93682687828361, 87.69449087085557, 85.32848283396285],
    double: &[
        3.4589248818324534e-06,
        9.030815480883253e-05,
        0.0011551279306823146,
        0.009342547989510161,
        0.05216612259880331,
        0.2074386040138631,
        0.5860705235409003,
        1.134988491822727,
        1.3726996368273676,
        0.7978845608028586,
    ],
};

/// `1 / √(2π)`: the normal density at 0.
pub const NORMAL_PEAK: f64 = 0.3989422804014327;

/// The tanh form of GELU is `x sigmoid(x (A + B x²))`. This is `A = 2 √(2/π)`.
pub const GELU_LINEAR: f64 = 4.0 * NORMAL_PEAK;

/// `B` of [`GELU_LINEAR`].
pub const GELU_CUBIC: f64 = 0.044715 * GELU_LINEAR;
