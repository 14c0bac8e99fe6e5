//! What follows from work that waits: where its failures show, and how much memory it holds.

use burn::{prelude::*, tensor::activation::log_softmax};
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
fn a_long_run_of_waiting_work_overflows_no_stack() {
    let x = (0..20_000).fold(counting([2], &decorated()), |x, _| x + 1.0);
    assert_is(x, [2], &[20_000., 20_001.]);
}

#[cfg(target_os = "linux")]
#[test]
fn waiting_work_holds_bounded_memory() {
    const LEN: usize = 1 << 21;
    let peak_megabytes = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<usize>().unwrap() / 1024
    };
    alone(|| {
        let device = decorated();
        let ones = Tensor::<1>::ones([LEN], &device);
        assert_is(ones.clone().sum(), [1], &[LEN as f64]);
        let before = peak_megabytes();
        // Each sum's recipe holds 8 MB that the caller has dropped: 800 MB in all.
        let (mut sums, mut total) = (Vec::new(), Tensor::zeros([1], &device));
        for _ in 0..100 {
            let sum = burn_aten::silu(ones.clone() * 64.0).sum();
            total = total + sum.clone();
            sums.push(sum);
        }
        assert_is(total, [1], &[6400.0 * LEN as f64]);
        let growth = peak_megabytes() - before;
        assert!(growth < 128, "{growth} MB");
    });
}
