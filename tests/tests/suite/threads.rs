//! The same bits, whoever calls and however many threads help.
//!
//! These tests start threads of their own on shared devices, so they take turns.

use std::{sync::Barrier, thread};

use burn::tensor::Tensor;
use burn_aten_tests::{on_every_cpu, on_every_device, scattered, values};
use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};
use serial_test::serial;

use crate::catalog::KERNELS;

/// Past the size at which the kernels use threads.
const LARGE: [usize; 3] = [2, 67, 4002];

fn pool(threads: usize) -> ThreadPool {
    ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

fn bits(y: Tensor<3>) -> Vec<u8> {
    y.into_data().as_bytes().to_vec()
}

#[test]
#[serial]
fn one_thread_and_many_give_the_same_bits() {
    let (one, many) = (pool(1), pool(5));
    on_every_cpu(|_, device| {
        let x = scattered(LARGE, device);
        for (name, operator) in KERNELS {
            let on = |pool: &ThreadPool| pool.install(|| bits(operator(x.clone())));
            assert!(on(&one) == on(&many), "{name}");
        }
    });
}

#[test]
#[serial]
fn calls_from_inside_a_users_pool_are_right() {
    on_every_cpu(|_, device| {
        let x = scattered(LARGE, device);
        let run = |index: usize| bits((KERNELS[index].1)(x.clone()));
        let together: Vec<_> =
            pool(3).install(|| (0..KERNELS.len()).into_par_iter().map(run).collect());
        for (index, got) in together.into_iter().enumerate() {
            assert!(got == run(index), "{}", KERNELS[index].0);
        }
    });
}

#[test]
#[serial]
fn many_threads_may_call_at_once() {
    const THREADS: usize = 8;
    on_every_device(|_, device| {
        let x = scattered([2, 3, 4], device);
        let alone: Vec<_> = KERNELS.iter().map(|(_, f)| values(f(x.clone()))).collect();
        let barrier = Barrier::new(THREADS);
        thread::scope(|scope| {
            for first in 0..THREADS {
                let (x, alone, barrier) = (x.clone(), &alone, &barrier);
                scope.spawn(move || {
                    barrier.wait();
                    let cases = KERNELS.iter().zip(alone).cycle().skip(first);
                    for ((name, operator), want) in cases.take(2 * KERNELS.len()) {
                        assert_eq!(&values(operator(x.clone())), want, "{name}");
                    }
                });
            }
        });
    });
}
