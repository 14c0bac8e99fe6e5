//! The ways to write a backend method: `forward!`, `delegate!`, `take!` and `to_device!`.

/// The counter of this place in the code. Being a static, it serves every `B`.
macro_rules! counter {
    ($route:ident, $method:ident) => {{
        use $crate::decorator::counters::{Counter, Route};
        static COUNTER: Counter = Counter::new(Route::$route, stringify!($method));
        &COUNTER
    }};
}

/// Calls `B`'s method, and counts that.
macro_rules! inner {
    ($method:ident($($argument:expr),*)) => {{
        let _span = counter!(Forwarded, $method).forward();
        B::$method($($argument),*)
    }};
}

/// Methods that are `B`'s, as `(arguments) -> result { the methods of that signature }`.
///
/// `=> function` after the result passes it through that function.
macro_rules! forward {
    (@group $arguments:tt $result:tt $convert:tt $($method:ident)*) => {
        $(forward!(@method $method $arguments $result $convert);)*
    };
    (@method $method:ident ($($argument:ident: $type:ty),*) [$result:ty] [$($convert:path)?]) => {
        #[allow(unused_parens, reason = "they are those of a call where there is a function")]
        fn $method($($argument: $type),*) -> $result {
            $($convert)?(inner!($method($($argument),*)))
        }
    };
    ($($arguments:tt -> $result:ty $(=> $convert:path)? { $($method:ident)* })*) => {
        $(forward!(@group $arguments [$result] [$($convert)?] $($method)*);)*
    };
}

/// Methods that are `B`'s but are no operators, and so are not counted.
macro_rules! delegate {
    ($($method:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        fn $method($($argument: $type),*) $(-> $result)? {
            B::$method($($argument),*)
        }
    )*};
}

/// Methods that our kernels take, as `method(tensors: Kinds; arguments) -> Kinds = term;`, each if
/// the condition before them holds.
///
/// In `term`, each tensor is an input. Where there is no term, the call is `B`'s.
macro_rules! take {
    (if $condition:expr; $(
        $method:ident($($x:ident: $kind:ident),+ $(; $($argument:ident: $type:ty),+)?)
            -> $($result:ident),+ = $term:expr;
    )*) => {$(
        #[allow(unused_parens, reason = "a list of one result")]
        fn $method($($x: $kind<B>),+ $($(, $argument: $type)+)?) -> ($($result<B>),+) {
            use $crate::{decorator::term::Term, extension::Primitive};

            let term = || {
                let mut positions = 0..;
                $(let $x = Term::of(positions.next()?, &$x)?;)+
                $term
            };
            let Some(term) = $condition.then(term).flatten() else {
                return inner!($method($($x),+ $($(, $argument)+)?));
            };
            let inputs = vec![$(Primitive::<B>::$kind($x)),+];
            let mut results = counter!(Taken, $method).run(&term, inputs).into_iter();
            ($(match results.next() {
                Some(Primitive::$result(result)) => result,
                _ => unreachable!("a term gives its method's results"),
            }),+)
        }
    )*};
    ($($methods:tt)*) => {
        take!(if true; $($methods)*);
    };
}

/// The methods that move a tensor to a device. Burn's interpreter calls them on each tensor that it
/// is given, so a move that goes nowhere is not counted.
macro_rules! to_device {
    ($method:ident: $kind:ident) => {
        fn $method(x: $kind<B>, device: &Device<B>) -> $kind<B> {
            let is_there = burn_backend::TensorMetadata::device(&x) == *device;
            if is_there { x } else { inner!($method(x, device)) }
        }
    };
}
