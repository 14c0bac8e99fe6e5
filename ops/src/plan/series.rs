//! Polynomials that the CPU and GPU kernels share, highest power first.
//!
//! Each is the Chebyshev fit (`mpmath.chebyfit`) of the function and range in its comment.

/// A polynomial for each precision.
pub struct Series {
    /// Accurate to about one unit in the last place of an `f32`.
    pub single: &'static [f64],
    /// The same for an `f64`.
    pub double: &'static [f64],
}

/// `(e^r - 1 - r) / r²`, for `|r| ≤ ln(2) / 2`.
pub const EXP: Series = Series {
    single: &[
        0.001392617611993558,
        0.008363173074513711,
        0.041666554662050534,
        0.1666657702559799,
        0.5,
    ],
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

/// `Φ(-a) e^(a²/2) / t` in `2t - 1`, where `t = 4 / (4 + a)`, for `a` from 0 to where `Φ(-a)`
/// underflows: 15 and 39. Unlike `1 + erf`, this keeps its relative accuracy in the tail.
pub const NORMAL_TAIL: Series = Series {
    single: &[
        0.00010873250528788211,
        -0.00040107820356065815,
        -0.0009206617470058719,
        0.0018960832053156944,
        0.015110129056162153,
        0.046627654375373744,
        0.09678353711412328,
        0.1519743012499531,
        0.18882129313624557,
    ],
    double: &[
        -5.494082731493367e-10,
        2.944623145408513e-09,
        -1.818954841419871e-09,
        -1.8871021986326752e-08,
        3.587518516939577e-08,
        6.635897864914938e-08,
        -2.5272891055186513e-07,
        -1.5693555854244134e-07,
        1.4785950202586915e-06,
        1.7915387047869368e-07,
        -8.785682185583872e-06,
        -4.771044063780186e-07,
        5.777363087424801e-05,
        3.3336090869307535e-05,
        -0.0004077046013979807,
        -0.0008699230936025637,
        0.0018850472407764675,
        0.01509914372284383,
        0.0466304644899434,
        0.09678435018555112,
        0.15197416049297274,
        0.18882128260393788,
    ],
};

/// `1 / √(2π)`: the normal density at 0.
pub const NORMAL_PEAK: f64 = 0.3989422804014327;

/// The tanh form of GELU is `x sigmoid(x (A + B x²))`. This is `A = 2 √(2/π)`.
pub const GELU_LINEAR: f64 = 4.0 * NORMAL_PEAK;

/// `B` of [`GELU_LINEAR`].
pub const GELU_CUBIC: f64 = 0.044715 * GELU_LINEAR;
