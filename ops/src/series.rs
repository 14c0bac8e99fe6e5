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

/// Over [`TAIL_DENOMINATOR`], this is `Φ(-a) e^(a²/2)` for `a` from 0 to where `Φ(-a)` underflows:
/// 15 and 39. Unlike `1 + erf`, it keeps its relative accuracy in the tail. It is the rational
/// function with the least greatest relative error: 4.5e-7 and 5.3e-17.
pub const TAIL_NUMERATOR: Series = Series {
    single: &[0.01711865921755184, 0.11990618202373987, 0.3626983740990549, 0.5],
    double: &[
        1.379911380091326e-06,
        3.7128751204595044e-05,
        0.0004890739167092471,
        0.004080233180239044,
        0.023580512702756438,
        0.09756458579245332,
        0.28903732560269824,
        0.5936395038472653,
        0.7745981844890812,
        0.5,
    ],
};

/// See [`TAIL_NUMERATOR`].
pub const TAIL_DENOMINATOR: Series = Series {
    single: &[
        0.042914714736034185,
        0.30036800783742346,
        0.9553374317236871,
        1.5232672180088564,
        1.0,
    ],
    double: &[
        3.4589248818324534e-06,
        9.306797756901518e-05,
        0.0012293854330915047,
        0.010320695822928655,
        0.0603265889592814,
        0.254599629419376,
        0.7811996951258069,
        1.7130631430281236,
        2.559978644521898,
        2.347080929781021,
        1.0,
    ],
};

/// `1 / √(2π)`: the normal density at 0.
pub const NORMAL_PEAK: f64 = 0.3989422804014327;

/// The tanh form of GELU is `x sigmoid(x (A + B x²))`. This is `A = 2 √(2/π)`.
pub const GELU_LINEAR: f64 = 4.0 * NORMAL_PEAK;

/// `B` of [`GELU_LINEAR`].
pub const GELU_CUBIC: f64 = 0.044715 * GELU_LINEAR;
