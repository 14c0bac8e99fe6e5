//! The backward pass of a split, which joins the gradients of its pieces once.

use burn::tensor::{Device, Tensor};
use burn_aten as aten;
use burn_aten_tests::{assert_is, counting, on_every_device};

fn with_and_without_checkpointing(test: impl Fn(&Device)) {
    on_every_device(|_, device| {
        test(&device.clone().autodiff());
        test(&device.clone().autodiff().gradient_checkpointing());
    });
}

#[test]
fn unused_pieces_get_zeros_and_reused_ones_add_up() {
    with_and_without_checkpointing(|device| {
        let x = counting([2, 5], device).require_grad();
        let pieces = aten::split_with_sizes(x.clone().mul_scalar(1.0), &[1, 0, 1, 2, 1], 1);
        // The two pieces lie at different depths of the graph, and the whole is used too.
        let deep = pieces[0].clone().mul_scalar(2.0).mul_scalar(5.0).sum();
        let square = (pieces[3].clone() * pieces[3].clone()).sum();
        let grads = (deep + square + x.clone().sum().mul_scalar(0.5)).backward();
        let want = [10.5, 0.5, 4.5, 6.5, 0.5, 10.5, 0.5, 14.5, 16.5, 0.5];
        assert_is(x.grad(&grads).unwrap(), [2, 5], &want);
    });
}

#[test]
fn each_piece_of_a_leaf_can_have_its_own_backward_pass() {
    with_and_without_checkpointing(|device| {
        let x = counting([3], device).require_grad();
        for (at, piece) in aten::chunk(x.clone(), 3, 0).into_iter().enumerate() {
            let want = [0, 1, 2].map(|other| if other == at { 7.0 } else { 0.0 });
            assert_is(x.grad(&piece.mul_scalar(7.0).backward()).unwrap(), [3], &want);
        }
    });
}

#[test]
fn a_recurrence_over_unbound_steps_gets_every_gradient() {
    with_and_without_checkpointing(|device| {
        let x = counting([12, 2], device).require_grad();
        let steps: Vec<Tensor<1>> = aten::unbind(x.clone(), 0);
        let last = steps.into_iter().reduce(|state, step| state.mul_scalar(0.5) + step).unwrap();
        let want: Vec<f64> = (0..24).map(|at| 0.5f64.powi(11 - at / 2)).collect();
        assert_is(x.grad(&last.sum().backward()).unwrap(), [12, 2], &want);
    });
}

// A GPU copies such pieces together.
#[test]
fn many_small_pieces_each_have_their_own_elements() {
    on_every_device(|_, device| {
        // More pieces than share one buffer, and a shorter one at the end.
        let pieces = aten::split(counting([2, 3301], device), 3, 1);
        for at in [0, 1, 1023, 1024, 1099] {
            let want = [0, 1, 2, 3301, 3302, 3303].map(|offset| f64::from(3 * at + offset + 1));
            assert_is(pieces[at as usize].clone() + 1.0, [2, 3], &want);
        }
        assert_is(pieces[1100].clone(), [2, 1], &[3300.0, 6601.0]);

        let flags = aten::split(counting([40], device).greater_elem(34.5), 1, 0);
        assert_is(Tensor::cat(flags[33..37].to_vec(), 0).float(), [4], &[0.0, 0.0, 1.0, 1.0]);

        // A result must not overwrite the buffer that its input shares with the other pieces.
        let mut columns: Vec<Tensor<1>> = aten::unbind(counting([64, 40], device), 1);
        let shares = aten::softmax(columns.swap_remove(5), 0);
        assert_is(shares.sum(), [1], &[1.0]);
        assert_is(aten::narrow(columns[6].clone(), 0, 0, 2), [2], &[6.0, 46.0]);
    });
}
