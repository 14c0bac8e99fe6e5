//! The layout arithmetic against brute force, and the CPU kernels against a scalar `f64` reference.

mod harness;

mod accuracy;
mod attention;
mod engine;
mod known_values;
mod large;
mod layouts;
mod memory;
mod products;
mod reuse;
mod rules;
mod sweeps;
