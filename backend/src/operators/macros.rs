//! The two ways into an operator: `functions!` and `rows!`.

/// Makes two functions of each definition: one that panics and carries the docs, and one in a
/// `checked` module that returns the refusal. The body gives a `Checked` result, and generic
/// parameters go in square brackets.
macro_rules! functions {
    ($(
        $(#[$doc:meta])*
        fn $name:ident[$($generics:tt)*]($($arg:ident: $type:ty),* $(,)?) -> $output:ty $body:block
    )*) => {
        $(
            $(#[$doc])*
            #[track_caller]
            pub fn $name<$($generics)*>($($arg: $type),*) -> $output {
                match checked::$name($($arg),*) {
                    Ok(value) => value,
                    Err(refusal) => panic!("burn_aten::{refusal}"),
                }
            }
        )*

        pub(crate) mod checked {
            use super::*;

            $(
                #[doc = concat!(
                    "As [`burn_aten::", stringify!($name), "`](fn@crate::", stringify!($name),
                    "), but it returns a refusal."
                )]
                pub fn $name<$($generics)*>($($arg: $type),*) -> Result<$output, $crate::Error> {
                    burn_aten_ops::named(stringify!($name), || $body)
                }
            )*
        }
    };
}

/// Makes the function `rows`, which gives the registry's operators under a prefix. A row is
/// `"name" | "alias" (parameter: RustType = default, ..) => body;`.
///
/// A tensor parameter is an `AnyTensor` if it may be complex, and otherwise a `Raw`. `self` cannot
/// name a variable, so a row calls it `this`.
macro_rules! rows {
    ($prefix:expr; $(
        $($name:literal)|+ ($($arg:ident: $type:ty $(= $default:expr)?),*) => $body:expr;
    )*) => {
        pub(crate) fn rows() -> Vec<$crate::registry::Operator> {
            use $crate::registry::{
                Operator, Parameter, Schema,
                convert::{Argument, Outputs, label},
            };

            let mut operators = Vec::new();
            $(for name in [$($name),+] {
                let parameters = [$(
                    Parameter::new(label(stringify!($arg)), <$type as Argument>::ty())
                        $(.with_default($default))?
                ),*];
                let schema = Schema::new([$prefix, name].concat(), parameters);
                operators.push(Operator::new(schema, |args| {
                    let mut args = args.into_iter();
                    $(
                        let value = args.next().expect("the schema gives one value per parameter");
                        let $arg = <$type as Argument>::take(label(stringify!($arg)), value)?;
                    )*
                    $body.map(Outputs::spread)
                }));
            })*
            operators
        }
    };
}
