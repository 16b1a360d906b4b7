use tilewright_runtime::{Error, Graph, Program, Result, Tensor};

use super::broadcast::{common_shape, stretch, stretch_strides, stretchable, with_rank};
use super::place::{reordered, shared_order};
use super::spread;
use crate::codelets::arithmetic::{
    Arithmetic, ArithmeticInPlace, Broadcast, BroadcastArithmetic, BroadcastArithmeticInPlace,
    CheckDivisors, Operator,
};
use crate::ensure;
use crate::loop_nest::{LoopNest, Table};
use crate::number::{Arithmetic as _, Number};

macro_rules! operators {
    ($($operator:ident, $name:ident, $in_place:ident, $sign:literal, $note:literal;)*) => {$(
        #[doc = concat!("`a ", $sign, " b`, element by element, with NumPy's broadcasting.")]
        ///
        #[doc = $note]
        #[track_caller]
        pub fn $name<T: Number>(
            graph: &mut Graph,
            program: &mut Program,
            a: &Tensor<T>,
            b: &Tensor<T>,
        ) -> Result<Tensor<T>> {
            out_of_place(graph, program, stringify!($name), Operator::$operator, a, b)
        }

        #[doc = concat!("`a ", $sign, "= b`: [`", stringify!($name), "`] in place.")]
        /// `b` must broadcast to the shape of `a`, and share no element with it.
        #[track_caller]
        pub fn $in_place<T: Number>(
            graph: &mut Graph,
            program: &mut Program,
            a: &Tensor<T>,
            b: &Tensor<T>,
        ) -> Result<()> {
            in_place(graph, program, stringify!($in_place), Operator::$operator, a, b)
        }
    )*};
}

operators! {
    Add, add, add_in_place, "+", "Integers wrap on overflow.";
    Sub, sub, sub_in_place, "-", "Integers wrap on overflow.";
    Mul, mul, mul_in_place, "*", "Integers wrap on overflow.";
    Div, div, div_in_place, "/", "Integers truncate, and an integer divisor of zero fails the run.";
    Rem, rem, rem_in_place, "%", "It has the sign of `a`. An integer divisor of zero fails the run.";
}

#[track_caller]
fn out_of_place<T: Number>(
    graph: &mut Graph,
    program: &mut Program,
    op: &str,
    operator: Operator,
    a: &Tensor<T>,
    b: &Tensor<T>,
) -> Result<Tensor<T>> {
    let shape = common_shape(a.shape(), b.shape()).ok_or_else(|| {
        Error::invalid(format!("{op}: shapes {:?} and {:?} do not broadcast", a.shape(), b.shape()))
    })?;
    let result = graph.temporary(op, &shape)?;
    if result.is_empty() {
        return Ok(result);
    }
    check_divisors(graph, program, op, operator, b)?;
    let (a, b) =
        (&stretchable(graph, program, a, &shape)?, &stretchable(graph, program, b, &shape)?);
    let (wide_a, wide_b, out) = (stretch(a, &shape)?, stretch(b, &shape)?, result.clone());
    match (repetition(&wide_a, a), repetition(&wide_b, b)) {
        (0, 0) => {
            let order = shared_order(&[&wide_a, &wide_b]);
            let [a, b, out] = [wide_a, wide_b, out].map(|view| reordered(view, order.as_deref()));
            spread(graph, program, op, Arithmetic { a: a?, b: b?, out: out?, operator })
        }
        // If both repeat, the runtime stages the one that keeps its rows, a block at a time.
        (of_a, of_b) => {
            let is_first = of_a > of_b;
            let (small, full) = if is_first { (a, wide_b) } else { (b, wide_a) };
            let (small, broadcast) = broadcast(graph, small, &shape, is_first)?;
            let vertex = BroadcastArithmetic { full, small, out, broadcast, operator };
            spread(graph, program, op, vertex)
        }
    }?;
    Ok(result)
}

#[track_caller]
fn in_place<T: Number>(
    graph: &mut Graph,
    program: &mut Program,
    op: &str,
    operator: Operator,
    a: &Tensor<T>,
    b: &Tensor<T>,
) -> Result<()> {
    let shape = a.shape();
    ensure!(
        common_shape(shape, b.shape()).is_some_and(|common| common == shape),
        "{op}: shape {:?} does not broadcast to {shape:?}",
        b.shape()
    );
    if a.is_empty() {
        return Ok(());
    }
    if check_divisors(graph, program, op, operator, b)? {
        program.push(Program::sync_for(op));
    }
    let b = &stretchable(graph, program, b, shape)?;
    if let Some(order) = shared_order(&[a]).filter(|_| b.is_regular()) {
        let b = b.reshape(with_rank(b.shape(), a.rank()))?.permute(&order)?;
        return update(graph, program, op, operator, &a.permute(&order)?, &b);
    }
    update(graph, program, op, operator, a, b)
}

#[track_caller]
fn update<T: Number>(
    graph: &mut Graph,
    program: &mut Program,
    op: &str,
    operator: Operator,
    a: &Tensor<T>,
    b: &Tensor<T>,
) -> Result<()> {
    let shape = a.shape();
    let (a, wide_b) = (a.clone(), stretch(b, shape)?);
    if repetition(&wide_b, b) == 0 {
        return spread(graph, program, op, ArithmeticInPlace { a, b: wide_b, operator });
    }
    let (small, broadcast) = broadcast(graph, b, shape, false)?;
    spread(graph, program, op, BroadcastArithmeticInPlace { a, small, broadcast, operator })
}

/// Zero if `stretched` repeats nothing, or only each element along a row: that is cut with the rows, and
/// so fuses with the step that made it. Otherwise higher the further in it repeats.
fn repetition<T>(stretched: &Tensor<T>, operand: &Tensor<T>) -> usize {
    let Some(strides) = stretched.strides() else {
        return usize::from(stretched.len() > operand.len());
    };
    let repeats = |(&size, stride): (&usize, isize)| size > 1 && stride == 0;
    let dims = || stretched.shape().iter().zip(strides.iter().copied());
    let last_moving = strides.iter().rposition(|&stride| stride != 0);
    if last_moving.is_some() && dims().position(repeats) > last_moving {
        return 0;
    }
    dims().rposition(repeats).map_or(0, |dim| dim + 1)
}

fn broadcast<T: Number>(
    graph: &Graph,
    operand: &Tensor<T>,
    shape: &[usize],
    is_first: bool,
) -> Result<(Tensor<T>, Broadcast)> {
    let Table { storage, origin, strides } = Table::new(graph, operand)?;
    let nest = LoopNest::strided(shape, &stretch_strides(operand.shape(), &strides, shape.len()));
    Ok((storage, Broadcast { nest, origin, is_first }))
}

/// Adds a step that refuses a zero, and says so, if the operator divides integers.
#[track_caller]
fn check_divisors<T: Number>(
    graph: &mut Graph,
    program: &mut Program,
    op: &str,
    operator: Operator,
    b: &Tensor<T>,
) -> Result<bool> {
    let needed = T::Wide::IS_INTEGER && matches!(operator, Operator::Div | Operator::Rem);
    if needed {
        spread(graph, program, format!("{op} divisors"), CheckDivisors { divisors: b.clone() })?;
    }
    Ok(needed)
}
