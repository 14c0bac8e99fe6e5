//! What follows from work that waits: where its failures show, and how much memory it holds.

use burn::{
    nn::loss::CrossEntropyLossConfig,
    prelude::*,
    tensor::activation::{log_softmax, softmax},
};
use burn_aten::{decorator::counters, host::decorate};
use burn_aten_tests::{alone, assert_is, counting};

fn decorated() -> Device {
    decorate(&Device::flex()).unwrap().device()
}

/// Work that fails for the index 99: at once, later, and inside a chain.
fn failures(device: &Device) -> [Tensor<2>; 3] {
    let (x, beyond) = (counting([1, 3], device), Tensor::<2, Int>::from_ints([[99]], device));
    let selected = x.clone().select(1, beyond.clone().reshape([1]));
    [selected, x.clone().gather(1, beyond.clone()), log_softmax(x, 1).gather(1, beyond)]
}

#[test]
fn a_failure_reaches_its_reader_with_its_cause_and_harms_nothing_else() {
    alone(|| {
        let device = decorated();
        let kept = counting([2], &device);
        for failed in failures(&device) {
            for result in [failed.clone().exp().cos() + 1.0, failed] {
                let message = result.try_into_data().unwrap_err().to_string();
                assert!(message.contains("99"), "{message}");
            }
        }
        device.sync().expect("each failure has been reported");
        assert_is(kept * 2.0, [2], &[0., 2.]);
    });
}

#[test]
fn a_label_out_of_range_spoils_the_gradient_too() {
    alone(|| {
        let device = decorated().autodiff();
        let x = counting([1, 3], &device).detach().require_grad();
        let criterion = CrossEntropyLossConfig::new().init(&device);
        let loss = criterion.forward(x.clone(), Tensor::from_ints([99], &device));
        let message = x.grad(&loss.backward()).unwrap().try_into_data().unwrap_err().to_string();
        assert!(message.contains("99"), "{message}");
    });
}

#[test]
fn sync_reports_a_failure_that_nothing_has_read() {
    alone(|| {
        let device = decorated();
        let _failed = failures(&device);
        let message = device.sync().unwrap_err().to_string();
        assert!(message.contains("99"), "{message}");
        device.sync().expect("it is reported once");
    });
}

#[test]
fn sync_reports_a_later_failure_once_the_first_is_read() {
    alone(|| {
        let device = decorated();
        let select = |at| counting([3], &device).select(0, Tensor::from_ints([at], &device));
        let (first, _second) = (select(98), select(99));
        assert!(first.try_into_data().unwrap_err().to_string().contains("98"));
        let message = device.sync().unwrap_err().to_string();
        assert!(message.contains("99"), "{message}");
    });
}

#[test]
fn sync_reports_no_failure_of_another_thread() {
    alone(|| {
        let device = decorated();
        let _failed = failures(&device);
        let other = device.clone();
        std::thread::spawn(move || other.sync()).join().unwrap().expect("its own work is sound");
        let message = device.sync().unwrap_err().to_string();
        assert!(message.contains("99"), "{message}");
    });
}

#[test]
fn sync_computes_what_the_caller_holds() {
    alone(|| {
        let device = decorated();
        let used = counting([4], &device).exp();
        drop(used.clone().log());
        device.sync().unwrap();
        let calls = counters();
        assert_eq!([calls.forwarded("float_exp"), calls.forwarded("float_log")], [1, 0]);
    });
}

#[test]
fn a_softmax_that_is_used_again_is_kept() {
    alone(|| {
        let device = decorated();
        let zeros = Tensor::<4>::zeros([1, 1, 4, 4], &device);
        let weights = softmax(zeros.clone().matmul(zeros.clone()), 3);
        let logs = log_softmax(zeros, 3);
        for _ in 0..10 {
            let mean = weights.clone().matmul(counting([1, 1, 4, 1], &device));
            assert_is(mean, [1, 1, 4, 1], &[1.5; 4]);
            logs.clone().gather(3, Tensor::zeros([1, 1, 4, 1], &device)).into_data();
        }
        let calls = counters();
        assert_eq!([calls.taken("softmax"), calls.taken("log_softmax")], [2, 2], "{calls}");
    });
}

#[test]
fn a_long_run_of_waiting_work_overflows_no_stack() {
    let x = (0..20_000).fold(counting([2], &decorated()), |x, _| x + 1.0);
    assert_is(x, [2], &[20_000., 20_001.]);
}

/// Each graph below would hold 800 MB, if nothing bounded it.
#[cfg(target_os = "linux")]
mod memory {
    use super::*;

    const LEN: usize = 1 << 21;

    fn peak_megabytes() -> usize {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<usize>().unwrap() / 1024
    }

    /// `work` gets 8 MB of ones, and gives a tensor with the sum `expected`.
    fn assert_bounded(expected: usize, work: fn(Tensor<1>) -> Tensor<1>) {
        alone(|| {
            let ones = Tensor::<1>::ones([LEN], &decorated());
            assert_is(ones.clone().sum(), [1], &[LEN as f64]);
            let before = peak_megabytes();
            assert_is(work(ones).sum(), [1], &[expected as f64]);
            let growth = peak_megabytes() - before;
            assert!(growth < 128, "{growth} MB");
        });
    }

    /// The sum of 100 results, which the caller holds too.
    fn total(result: impl Fn() -> Tensor<1>) -> Tensor<1> {
        let (mut held, mut total) = (Vec::new(), result());
        for _ in 1..100 {
            let y = result();
            total = total + y.clone();
            held.push(y);
        }
        total
    }

    /// It is 64 everywhere, and is computed at once.
    fn fresh(ones: &Tensor<1>) -> Tensor<1> {
        burn_aten::silu(ones.clone() * 64.0)
    }

    #[test]
    fn is_bounded_for_inputs_that_the_caller_has_dropped() {
        assert_bounded(6400 * LEN, |ones| total(|| fresh(&ones).sum()));
    }

    #[test]
    fn is_bounded_for_slices_of_them() {
        assert_bounded(12_800, |ones| total(|| fresh(&ones).narrow(0, 0, 2).sum()));
    }

    #[test]
    fn is_bounded_for_our_views_of_them() {
        assert_bounded(12_800, |ones| total(|| burn_aten::narrow(fresh(&ones), 0, 0, 2).sum()));
    }

    #[test]
    fn is_bounded_for_copies_of_slices() {
        assert_bounded(100 * (LEN - 1024), |ones| {
            let rows = ones.reshape([1024, LEN / 1024]);
            total(|| rows.clone().narrow(1, 1, LEN / 1024 - 1).reshape([-1]).sum())
        });
    }

    #[test]
    fn is_bounded_while_one_of_two_sums_of_the_same_terms_is_computed() {
        assert_bounded(602 * LEN, |ones| {
            let (mut sum, mut squares) = (ones.clone(), ones.clone());
            for _ in 0..100 {
                let y = ones.clone() * 2.0;
                (sum, squares) = (sum + y.clone(), squares + y.square());
            }
            sum + squares
        });
    }

    /// Autodiff adds each gradient to the sum of the others in this order.
    #[test]
    fn is_bounded_for_a_sum_whose_newest_term_comes_first() {
        assert_bounded(201 * LEN, |ones| {
            (0..100).fold(ones.clone(), |sum, _| ones.clone() * 2.0 + sum)
        });
    }
}
