//! The ways to write a backend method: `forward!`, `delegate!` and `take!`.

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

/// Methods that our kernels take, as `method(x: Kind, arguments) -> Kinds = translation;`.
///
/// In `translation`, `x` is the tensor's spec. Where there is no spec or no translation, the call is `B`'s.
macro_rules! take {
    ($(
        $method:ident($x:ident: $kind:ident $(, $argument:ident: $type:ty)*)
            -> $($result:ident),+ = $translation:expr;
    )*) => {$(
        #[allow(unused_parens, reason = "a list of one result")]
        fn $method($x: $kind<B> $(, $argument: $type)*) -> ($($result<B>),+) {
            use $crate::{decorator::translation, extension::Primitive};

            let Some(translation) = translation::spec(&$x).and_then(|$x| $translation) else {
                return inner!($method($x $(, $argument)*));
            };
            let mut results = translation.run(counter!(Taken, $method), [Primitive::<B>::$kind($x)]);
            ($(match results.next() {
                Some(Primitive::$result(result)) => result,
                _ => unreachable!("a translation gives its method's results"),
            }),+)
        }
    )*};
}
