//! Reads the little Python that an archive holds: sympy's form of a size, and guards.
//!
//! Anything beyond arithmetic, comparisons and a few functions gives `None`. Nothing is executed.

use super::expression::{Expression, INFIX};
use crate::registry::Number;

/// These two keep the recursion over an expression shallow.
const MAX_OPERANDS: usize = 256;
const MAX_DEPTH: usize = 32;

/// The precedences in [`INFIX`] of the comparisons and of the power, and those of the two prefixes.
const COMPARISON: u8 = 4;
const POWER: u8 = 10;
const NOT: u8 = 3;
const MINUS: u8 = 9;

/// Gives what a guard means by `L[key][key].field..`, or with a dim by that one's `.size()[dim]`.
pub(super) type Locals<'a> = &'a dyn Fn(&[&str], Option<usize>) -> Option<Expression>;

pub(super) fn parse(text: &str, locals: Locals<'_>) -> Option<Expression> {
    let mut parser = Parser { rest: text, locals, operands: 0, depth: 0 };
    parser.expression(0).filter(|_| parser.rest.trim().is_empty())
}

/// A size, which names no input.
pub(super) fn parse_size(text: &str) -> Option<Expression> {
    parse(text, &|_, _| None)
}

struct Parser<'a> {
    rest: &'a str,
    locals: Locals<'a>,
    operands: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    /// An expression whose operators all bind tighter than `floor`.
    fn expression(&mut self, floor: u8) -> Option<Expression> {
        (self.operands, self.depth) = (self.operands + 1, self.depth + 1);
        if self.operands > MAX_OPERANDS || self.depth > MAX_DEPTH {
            return None;
        }
        let (mut left, mut last) = (self.operand()?, 0);
        while let Some(&(sign, function, precedence)) =
            INFIX.iter().find(|(sign, ..)| self.sees(sign))
            && precedence > floor
        {
            // Python reads `a < b < c` as two comparisons, which PyTorch never writes.
            if precedence == COMPARISON && last == COMPARISON {
                return None;
            }
            self.take(sign)?;
            let right =
                self.expression(if precedence == POWER { MINUS - 1 } else { precedence })?;
            (left, last) = (Expression::Call(function, vec![left, right]), precedence);
        }
        self.depth -= 1;
        Some(left)
    }

    fn operand(&mut self) -> Option<Expression> {
        if self.take("(").is_some() {
            let inner = self.expression(0)?;
            return self.take(")").map(|()| inner);
        }
        if self.take("-").is_some() {
            return Some(match self.expression(MINUS)? {
                Expression::Number(Number::Int(value)) => {
                    Expression::Number(Number::Int(value.checked_neg()?))
                }
                other => Expression::Call("neg", vec![other]),
            });
        }
        Some(match self.word()? {
            "not" => Expression::Call("not", vec![self.expression(NOT)?]),
            "True" => Expression::Number(Number::Bool(true)),
            "False" => Expression::Number(Number::Bool(false)),
            "L" => self.local()?,
            "Symbol" => Expression::Symbol(self.text_argument()?.to_owned()),
            "Float" => Expression::Number(Number::Float(self.text_argument()?.parse().ok()?)),
            word if word.starts_with(|c: char| c.is_ascii_digit()) => {
                let int = word.parse().map(Number::Int);
                Expression::Number(int.or_else(|_| word.parse().map(Number::Float)).ok()?)
            }
            word if self.sees("(") => self.call(word)?,
            word => Expression::Symbol(word.to_owned()),
        })
    }

    fn call(&mut self, name: &str) -> Option<Expression> {
        self.take("(")?;
        let mut arguments = vec![self.expression(0)?];
        while self.take(",").is_some() {
            arguments.push(self.expression(0)?);
        }
        self.take(")")?;
        let (function, count) = match name.rsplit('.').next()? {
            "Integer" => return arguments.pop().filter(|_| arguments.is_empty()),
            "Add" => ("add", None),
            "Mul" => ("mul", None),
            "Max" | "max" | "sym_max" => ("max", None),
            "Min" | "min" | "sym_min" => ("min", None),
            "Pow" | "PowByNatural" | "FloatPow" => ("pow", Some(2)),
            "FloorDiv" | "CleanDiv" => ("floordiv", Some(2)),
            "IntTrueDiv" | "FloatTrueDiv" | "Rational" => ("truediv", Some(2)),
            "Mod" | "PythonMod" => ("mod", Some(2)),
            "ToFloat" | "sym_float" | "float" => ("float", Some(1)),
            "TruncToInt" | "sym_int" | "trunc" | "int" => ("trunc", Some(1)),
            "FloorToInt" | "floor" => ("floor", Some(1)),
            "CeilToInt" | "ceiling" | "ceil" => ("ceil", Some(1)),
            "RoundToInt" | "round" => ("round", Some(1)),
            "OpaqueUnaryFn_sqrt" | "_sym_sqrt" | "sqrt" => ("sqrt", Some(1)),
            "Abs" | "abs" => ("abs", Some(1)),
            "sym_not" => ("not", Some(1)),
            _ => return None,
        };
        match count {
            Some(count) => {
                (arguments.len() == count).then_some(Expression::Call(function, arguments))
            }
            None => arguments.into_iter().reduce(|a, b| Expression::Call(function, vec![a, b])),
        }
    }

    /// What follows `L`.
    fn local(&mut self) -> Option<Expression> {
        let mut path = Vec::new();
        while !self.sees(".size()") {
            if self.take("[").is_some() {
                path.push(if self.sees("'") { self.text()? } else { self.word()? });
                self.take("]")?;
            } else if self.take(".").is_some() {
                path.push(self.run_of(is_in_name)?);
            } else {
                break;
            }
        }
        if self.take(".size()[").is_none() {
            return (self.locals)(&path, None);
        }
        let dim = self.word()?.parse().ok()?;
        self.take("]").and_then(|()| (self.locals)(&path, Some(dim)))
    }

    /// The string in `('text', keyword=..)`.
    fn text_argument(&mut self) -> Option<&'a str> {
        self.take("(")?;
        let text = self.text()?;
        self.rest = self.rest.split_once(')')?.1;
        Some(text)
    }

    fn text(&mut self) -> Option<&'a str> {
        self.take("'")?;
        let (text, rest) = self.rest.split_once('\'')?;
        self.rest = rest;
        Some(text)
    }

    /// A name, with any dots in it, or a number.
    fn word(&mut self) -> Option<&'a str> {
        let (is_number, mut last) =
            (self.rest.trim_start().starts_with(|c: char| c.is_ascii_digit()), ' ');
        self.run_of(|c| {
            let is_exponents_sign = is_number && last == 'e' && matches!(c, '+' | '-');
            last = c;
            is_in_name(c) || c == '.' || is_exponents_sign
        })
    }

    /// One or more characters that are all `wanted`.
    fn run_of(&mut self, mut wanted: impl FnMut(char) -> bool) -> Option<&'a str> {
        let text = self.rest.trim_start();
        let (run, rest) = text.split_at(text.find(|c| !wanted(c)).unwrap_or(text.len()));
        self.rest = rest;
        (!run.is_empty()).then_some(run)
    }

    fn sees(&mut self, sign: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.starts_with(sign)
    }

    fn take(&mut self, sign: &str) -> Option<()> {
        self.rest = self.rest.trim_start().strip_prefix(sign)?;
        Some(())
    }
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::export::expression::Scope;

    fn value(text: &str) -> Option<Number> {
        let scope = Scope { inputs: &[], symbols: [("s4", 30)].into() };
        let locals = |path: &[&str], dim| {
            (matches!(path, ["x", "0" | "field"]) && dim == Some(1))
                .then_some(Expression::Number(Number::Int(9)))
        };
        parse(text, &locals)?.evaluate(&scope)
    }

    #[test]
    fn expressions_have_pythons_values() {
        for (text, want) in [
            ("FloorDiv(Symbol('s4', positive=True, integer=True), Integer(14))", Number::Int(2)),
            ("Add(Mul(Integer(2), Symbol('s4')), Integer(-1), Integer(3))", Number::Int(62)),
            ("2*s4 + 1", Number::Int(61)),
            ("10 - 4 - 3", Number::Int(3)),
            ("-7 // 2", Number::Int(-4)),
            ("-7 % 3", Number::Int(2)),
            ("-2 ** 2", Number::Int(-4)),
            ("2 ** 3 ** 2", Number::Int(512)),
            ("2.5e-01*4 + 1e+01-1", Number::Float(10.0)),
            ("L['x'].field.size()[1]", Number::Int(9)),
            ("7 / 2", Number::Float(3.5)),
            ("math.trunc(2.5*torch.sym_float(3))", Number::Int(7)),
            ("torch.sym_max(1, (-1) + L['x'][0].size()[1] // 2) != 3", Number::Bool(false)),
            ("not 1 > 2 and 3 >= 3", Number::Bool(true)),
            ("0 != 0 and 1 // 0 == 1", Number::Bool(false)),
        ] {
            assert_eq!(value(text), Some(want), "{text}");
        }
    }

    #[test]
    fn all_else_has_no_value() {
        let (deep, long) = ("(".repeat(100_000), "1+".repeat(100_000) + "1");
        for text in [
            "",
            "1 +",
            "1 1",
            "1 < 2 < 3",
            "1 // 0",
            "s5",
            "2 ** 64",
            "L['x'][0].stride()[1]",
            "__import__('os')",
            "1 if s4 else 2",
            "Mod(1)",
            &deep,
            &long,
        ] {
            assert_eq!(value(text), None, "{text:.40}");
        }
    }
}
