//! The layout arithmetic against brute force, and the CPU kernels against a scalar `f64` reference.

mod accuracy;
mod case;
mod formulas;
mod generate;
mod harness;
mod host;
mod reference;

mod known_values;
mod layouts;
mod memory;
mod reuse;
mod sweeps;
