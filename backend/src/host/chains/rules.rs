//! The table of chains. Each formula is what Burn 0.22.1 sends, and `g` is the gradient that comes in.
//!
//! Sums and products match in either order. All of a formula's operations work along the same dims.
//! The first rule that matches is taken, so a longer formula comes before the ones inside it.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use burn_aten_ops::operators::{
    activation::{
        Activate, ActivateBackward,
        Activation::{self, GeluTanh, Sigmoid, Silu},
    },
    gate::Gate,
    glu::{Glu, GluBackward},
    softmax::SoftmaxForm::{self, Log, Plain, Safe},
    tanh::TanhBackward,
};

use super::{
    Match, Rule,
    formula::*,
    kernels::{self, Adam, Attended, Floors, Logits, Normalized, on_first_use, require_numbers},
};
use crate::decorator::{term::Term, translation};

pub fn table() -> Vec<Rule> {
    let families =
        [attention, softmaxes, normalizations, vector_norms, activations, products, adam];
    families.into_iter().flat_map(|family| family()).collect()
}

/// The weights that a softmax gives, and the gradient of its input.
struct Softmax {
    form: SoftmaxForm,
    weights: Formula,
    gradient: Formula,
    floors: Option<Floors>,
}

fn plain_softmax(x: Formula, g: Formula) -> Softmax {
    let e = exp(x - max(x));
    let s = sum(e);
    let gradient = (ones() * sum(sum(g * (-e / (s * s)))) + g * recip(s)) * e;
    Softmax { form: Plain, weights: e / s, gradient, floors: None }
}

/// The one in Burn's `attention`. It keeps the maximum and the sum above floors, so that a lane of
/// only -inf gives zeros.
fn safe_softmax(x: Formula, g: Formula) -> Softmax {
    let floored = |y| {
        let is_low = below(y, Any);
        (mask_fill(y, is_low, Any), is_low)
    };
    let (top, top_is_low) = floored(max(x));
    let e = exp(x - top);
    let (s, s_is_low) = floored(sum(e));
    let ds = mask_fill(sum(g * (-e / (s * s))), s_is_low, 0.0);
    let dh = (ones() * sum(ds) + g * recip(s)) * e;
    let dtop = scatter_add(zeros(), argmax(x), mask_fill(sum(-dh), top_is_low, 0.0));
    let floors = Some(Floors { of_max: [top, top_is_low], of_sum: [s, s_is_low] });
    Softmax { form: Safe, weights: e / s, gradient: terms([dtop, dh]), floors }
}

/// `softmax(mask(q kᵀ scale)) v`, with up to two masks. The weights are never held.
fn attention() -> Vec<Rule> {
    let mut rules = Vec::new();
    for mask_count in 0..=2 {
        let [q, kt, v, g] = variables();
        let scaled = matmul(q, kt) * Any;
        let (mut x, mut masks) = (maybe(scaled), Vec::new());
        for mask in variables::<2>().into_iter().take(mask_count) {
            x = mask_fill(x, mask, Any);
            masks.push([x, mask]);
        }
        let logits = Logits { q, kt, scaled, masks };
        let forward = |weights, floors| {
            let attended = Attended { logits: logits.clone(), v, floors };
            let rule = Rule::new("attention", [matmul(weights, v)], move |m| {
                on_first_use(m, weights, || attended.forward(m))
            });
            rule.on_cpu()
                .counted_as("softmax")
                .counted_as("float_matmul")
                .counted_as("float_matmul")
        };
        rules.push(forward(softmax(x), None));

        for form in [plain_softmax, safe_softmax] {
            let Softmax { weights, gradient, floors, .. } = form(x, matmul(g, transpose(v)));
            let unmask = |dx, &[_, mask]: &[Formula; 2]| mask_fill(dx, mask, 0.0);
            let rescaled = logits.masks.iter().rev().fold(gradient, unmask) * Any;
            let ds = maybe(rescaled);
            let dq = matmul(ds, transpose(kt));
            let dk = transpose(matmul(transpose(q), ds));
            let dv = matmul(transpose(weights), g);
            let attended = Attended { logits: logits.clone(), v, floors };
            let backward = Rule::new("attention_backward", [dq, dk, dv], move |m| {
                attended.backward(m, g, rescaled)
            });
            rules.extend([forward(weights, floors), backward.on_cpu()]);
        }
    }
    rules
}

fn softmaxes() -> Vec<Rule> {
    let [x, g, target, mask] = variables();
    let mut rules = Vec::new();
    for Softmax { form, weights, gradient, floors } in [plain_softmax(x, g), safe_softmax(x, g)] {
        let forward =
            Rule::new("softmax", [weights], move |m| kernels::softmax(m, x, form, floors));
        let backward = Rule::new("softmax_backward", [gradient], move |m| {
            kernels::softmax_backward(m, g, x, form, floors)
        });
        rules.extend([forward.counted_as("softmax"), backward]);
    }

    let h = x - max(x);
    let e = exp(h);
    let s = sum(e);
    let logs = h - log(s);
    let gradient = |g: Formula| terms([ones() * sum(sum(-g) * recip(s)) * e, g]);
    let picked = |logs| {
        Rule::new("cross_entropy", [gather(logs, target)], move |m| {
            on_first_use(m, logs, || kernels::picked(m, x, target))
        })
    };
    let (scaled, masked) = (x * Any, mask_fill(x, mask, 0.0));
    let (scaled_and_masked, masked_and_scaled) = (mask_fill(scaled, mask, Any), masked * Any);
    rules.extend([
        picked(logs).counted_as("log_softmax"),
        picked(log_softmax(x)).counted_as("log_softmax"),
        Rule::new(
            "cross_entropy_backward",
            [gradient(scatter_add(zeros(), target, g))],
            move |m| kernels::picked_backward(m, g, x, target),
        ),
        Rule::new("log_softmax", [logs], move |m| kernels::softmax(m, x, Log, None))
            .counted_as("log_softmax"),
        Rule::new("log_softmax_backward", [gradient(g)], move |m| {
            kernels::softmax_backward(m, g, x, Log, None)
        }),
        // What comes before a softmax, and after it in the backward pass.
        Rule::new("scale_and_mask", [scaled_and_masked], move |m| {
            kernels::fill(m, [x, mask], m.number(scaled_and_masked)?, m.number(scaled)?)
        })
        .on_cpu(),
        Rule::new("scale_and_mask", [masked_and_scaled], move |m| {
            let factor = m.number(masked_and_scaled)?;
            kernels::fill(m, [x, mask], m.number(masked)? * factor, factor)
        })
        .on_cpu(),
    ]);
    rules
}

/// In halves, Burn casts to `f32` for the statistics.
fn normalizations() -> Vec<Rule> {
    let [x, g, w, b] = variables();

    let wide = maybe(cast(x));
    let v = mean(wide * wide) + Any;
    let r = maybe(cast(sqrt(v)));
    let rms = Normalized { x, wide, v };
    let share = ones() * Any;
    let slope = |x: Formula, r: Formula, v| {
        let dr = maybe(cast(sum(g * (-x / (r * r)))));
        share * sum(dr * (pow(v, -0.5) * 0.5))
    };
    let along_x = slope(x, r, v) * wide;
    let mut rules = vec![
        Rule::new("rms_norm", [x / r * w], move |m| rms.rms_norm(m, Some(w))),
        Rule::new("rms_norm", [x / r], move |m| rms.rms_norm(m, None)),
        Rule::new("rms_norm_backward", [terms([along_x, along_x, g * recip(r)])], move |m| {
            rms.rms_norm_backward(m, g, share)
        }),
        Rule::new(
            "rms_norm_backward",
            [terms([cast(along_x + along_x), g * recip(r)])],
            move |m| rms.rms_norm_backward(m, g, share),
        ),
    ];

    let standardized = |wide: Formula| {
        let c = wide - mean(wide);
        let v = mean(c * c) + Any;
        (c, sqrt(v), Normalized { x, wide, v })
    };
    let (c, r, group) = standardized(wide);
    let by_channel = reshape(maybe(cast(c / r))) * w + b;
    let (c, r, layer) = standardized(x);
    let along_c = slope(c, r, layer.v) * c;
    let dc = terms([along_c, along_c, g * recip(r)]);
    let mean_share = ones() * Any;
    let forward = |y, w, b| {
        Rule::new("layer_norm", [y], move |m| layer.layer_norm(m, w, b)).counted_as("layer_norm")
    };
    // These come first, since a layer norm is an RMS norm of what is left without the mean.
    rules.splice(
        ..0,
        [
            Rule::new("group_norm", [by_channel], move |m| group.group_norm(m, w, b)),
            forward(c / r * w + b, Some(w), Some(b)),
            forward(c / r * w, Some(w), None),
            forward(c / r, None, None),
            Rule::new("layer_norm_backward", [terms([mean_share * sum(sum(-dc)), dc])], move |m| {
                layer.layer_norm_backward(m, g, [share, mean_share])
            }),
        ],
    );
    rules
}

fn vector_norms() -> Vec<Rule> {
    let [x, g] = variables();
    // A sum of everything has the shape `[1]`, which its gradient starts from.
    let spread = |dsum| maybe(reshape(maybe(sum(dsum))));
    let forward = move |m: &Match, p| kernels::vector_norm(m, x, p)?.reshaped(m.shape());
    let backward = move |m: &Match, spread, p| kernels::vector_norm_backward(m, [g, spread, x], p);

    let squares = sum(x * x);
    let (d1, d2) = (spread(g), spread(g * (pow(squares, -0.5) * 0.5)));
    let half = ones() * d2 * x;
    let mut rules = vec![
        Rule::new("vector_norm", [sum(abs(x))], move |m| forward(m, 1.0)),
        Rule::new("vector_norm_backward", [ones() * d1 * sign(x)], move |m| backward(m, d1, 1.0)),
        Rule::new("vector_norm", [sqrt(squares)], move |m| forward(m, 2.0)),
        Rule::new("vector_norm_backward", [terms([half, half])], move |m| backward(m, d2, 2.0)),
    ];

    // For an even order Burn leaves out the magnitudes.
    for (base, is_even) in [(abs(x), false), (x, true)] {
        let power = pow(base, Any);
        let order =
            move |m: &Match| m.number(power).filter(|p| *p > 1.0 && (!is_even || p % 2.0 == 0.0));
        let root = pow(sum(power), Any);
        rules.push(Rule::new("vector_norm", [root], move |m| {
            let p = order(m)?;
            require_numbers(m, [(root, 1.0 / p)]).and_then(|()| forward(m, p))
        }));
        // A square arrives as a product.
        for (lower, is_square) in [(pow(base, Any), false), (base * base, true)] {
            let (outer, inner) = (root * Any, lower * Any);
            let dsum = spread(g * outer);
            let dbase = ones() * dsum * inner;
            let dx = if is_even { dbase } else { dbase * sign(x) };
            rules.push(Rule::new("vector_norm_backward", [dx], move |m| {
                let (p, lowered) = (order(m)?, if is_square { 2.0 } else { m.number(lower)? });
                require_numbers(
                    m,
                    [(root, 1.0 / p - 1.0), (outer, 1.0 / p), (inner, p), (power, lowered + 1.0)],
                )?;
                backward(m, dsum, p)
            }));
        }
    }
    rules
}

fn activations() -> Vec<Rule> {
    let [x, g, up] = variables();
    let forward =
        |name, y, f: Activation| Rule::new(name, [y], move |m| m.input(x)?.then(Activate(f)));
    let backward = |name, dx, f: Activation| {
        Rule::new(name, [dx], move |m| Term::call(ActivateBackward(f), [m.input(g)?, m.input(x)?]))
    };
    let gate = |name, y, f: Activation| {
        Rule::new(name, [y], move |m| Term::call(Gate(f), [m.input(x)?, m.input(up)?]))
    };

    let s = sigmoid(x);
    let (first, second) = (half(x, 0.0), sigmoid(half(x, 1.0)));
    let dfirst = assign_half(zeros(), g * second, 0.0);
    let dsecond = assign_half(zeros(), sigmoid_backward(second, g * first), 1.0);

    let root_of_two_over_pi = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
    let t = tanh((x + pow(x, 3.0) * 0.044715) * root_of_two_over_pi);
    let (halved, raised) = (g * 0.5, t + 1.0);
    let du = halved * x * (-(t * t) + 1.0) * root_of_two_over_pi;
    let gelu_gradient = terms([du * 0.044715 * (x * x * 3.0), du, halved * raised]);
    let tanh_x = tanh(x);

    let rules = [
        Rule::new("glu", [first * second], move |m| {
            let x = m.input(x)?;
            let glu = Glu { dim: m.dim()?, dtype: x.dtype() };
            x.then(glu)
        }),
        Rule::new("glu_backward", [terms([dfirst, dsecond])], move |m| {
            Term::call(GluBackward { dim: m.dim()? }, [m.input(g)?, m.input(x)?])
        }),
        gate("swiglu", x * s * up, Silu),
        forward("silu", x * s, Silu),
        gate("sigmoid_gate", s * up, Sigmoid),
        backward("silu_backward", terms([sigmoid_backward(s, g * x), g * s]), Silu),
        backward("sigmoid_backward", sigmoid_backward(s, g), Sigmoid),
        forward("gelu_tanh", x * raised * 0.5, GeluTanh),
        backward("gelu_tanh_backward", gelu_gradient, GeluTanh),
        Rule::new("tanh_backward", [g * (-(tanh_x * tanh_x) + 1.0)], move |m| {
            Term::call(TanhBackward, [m.input(g)?, m.input(x)?])
        }),
    ];
    rules.map(Rule::on_cpu).into()
}

fn products() -> Vec<Rule> {
    let [a, b, c] = variables();
    // A product that something else holds would be computed twice.
    let ab = matmul(a, b);
    let alone = move |m: &Match| (!m.node(ab)?.is_shared()).then_some(());

    let rules = [
        Rule::new("linear", [ab + c], move |m| {
            alone(m)?;
            translation::product(m.input(a)?, m.input(b)?, Some(m.input(c)?))
        })
        .counted_as("float_matmul"),
        Rule::new("linear_backward", [sum(ab)], move |m| {
            alone(m)?;
            kernels::summed_product(m, a, b)
        })
        .counted_as("float_matmul"),
    ];
    rules.map(Rule::on_cpu).into()
}

/// One step of Adam or AdamW, from the moments `m0` and `v0` to `m1` and `v1`.
fn adam() -> Vec<Rule> {
    let [param, g, m0, v0] = variables();
    let [m_kept, m_added, v_kept, v_added] = [m0, g, v0, g * g].map(|x| x * Any);
    let (m1, v1) = (m_kept + m_added, v_kept + v_added);
    let [decayed, m_corrected, v_corrected] = [param, m1, v1].map(|x| x * Any);
    let root = sqrt(maybe(v_corrected)) + Any;
    let step = m_corrected / root * Any;
    let adam = Adam {
        tensors: [param, g, m0, v0],
        shares: [[m_kept, m_added], [v_kept, v_added]],
        corrections: [m_corrected, v_corrected],
        decayed,
        root,
        step,
    };
    vec![Rule::new("adam", [maybe(decayed) - step, m1, v1], move |m| adam.step(m)).on_cpu()]
}
