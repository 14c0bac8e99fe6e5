//! The pool of freed outputs. A process has one, so each test runs alone.

use burn::tensor::{Device, Tensor};
use burn_aten::{self as aten, checked, pool};
use burn_aten_tests::{alone, assert_out_of_memory, values};

const KIB: usize = 1024;

/// A new output of `bytes`, all of whose elements are `tanh(x)`.
fn output(bytes: usize, x: f32) -> Tensor<1> {
    aten::tanh(aten::expand(Tensor::<1>::from_data([x], &Device::flex()), [bytes / 4]))
}

#[test]
fn a_freed_output_serves_the_next() {
    alone(|| {
        let first = output(256 * KIB, 1.0);
        let view = aten::narrow(first.clone(), 0, 0, 1);
        drop(first);
        assert_eq!(pool::held(), 0, "a view still uses it");
        drop(view);
        assert_eq!(pool::held(), 256 * KIB);
        let second = output(256 * KIB, 0.0);
        assert_eq!(pool::held(), 0);
        assert!(values(second).iter().all(|&y| y == 0.0));
    });
}

#[test]
fn small_outputs_are_left_to_the_allocator() {
    alone(|| {
        drop(output(64 * KIB - 4, 1.0));
        assert_eq!(pool::held(), 0);
        drop(output(64 * KIB, 1.0));
        assert_eq!(pool::held(), 64 * KIB);
    });
}

#[test]
fn it_can_be_limited_emptied_and_turned_off() {
    alone(|| {
        let free_four = || drop([0.0; 4].map(|x| output(256 * KIB, x)));
        assert_eq!(pool::limit(), 1 << 30);
        free_four();
        assert_eq!(pool::held(), 1024 * KIB);

        pool::set_limit(600 * KIB);
        assert_eq!((pool::limit(), pool::held()), (600 * KIB, 512 * KIB));
        free_four();
        assert_eq!(pool::held(), 512 * KIB);

        pool::empty();
        assert_eq!(pool::held(), 0);
        free_four();
        assert_eq!(pool::held(), 512 * KIB);

        pool::set_limit(0);
        free_four();
        assert_eq!(pool::held(), 0);
    });
}

#[test]
fn sizes_that_have_gone_out_of_use_do_not_pile_up() {
    alone(|| {
        for bytes in (8..=16).map(|eighths| eighths * 32 * KIB) {
            drop(output(bytes, 1.0));
            assert!(pool::held() <= bytes + bytes / 2, "{} after {bytes}", pool::held());
        }
    });
}

#[test]
fn it_gives_up_its_memory_before_a_refusal() {
    alone(|| {
        drop(output(256 * KIB, 1.0));
        let vast: Tensor<1> = aten::expand(Tensor::<1>::ones([1], &Device::flex()), [1i64 << 56]);
        assert_out_of_memory(checked::tanh(vast));
        assert_eq!(pool::held(), 0);
    });
}
