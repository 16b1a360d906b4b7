use tilewright::prelude::*;

use crate::support::*;

#[test]
fn three_types_broadcast_over_every_view() {
    let (mask, x) = (array(&[3, 1, 4], |at| (at % 3) as u8), array(&[5, 4], |at| at as f32));
    let other = array(&[], |_| -1_i64);
    let pick = |(mask, x, other): (u8, f32, i64)| {
        if mask == 0 { other as f64 } else { f64::from(x).sqrt() }
    };
    let expected = ndarray::ArrayD::from_shape_fn(&[3, 5, 4][..], |at| {
        pick((mask[[at[0], 0, at[2]]], x[[at[1], at[2]]], -1))
    });
    for view in VIEWS {
        check(view, &expected, |graph, program| {
            let inputs = (
                &view.of(graph, program, &mask)?,
                &view.of(graph, program, &x)?,
                &constant(graph, &other)?,
            );
            ops::map(graph, program, inputs, pick)
        });
    }
}

#[vertex]
fn halve(x: InOut<f32>) {
    *x /= 2.0;
}

#[test]
fn it_gives_a_loop_its_predicate_and_scopes_name_the_steps() -> Result<()> {
    let (mut graph, mut condition) = start();
    let (x, mut body) = (graph.variable::<f32>("x", [])?, Program::default());
    let goes_on = graph.with_scope("solver", |graph| {
        graph.with_scope("step", |graph| {
            ops::single(graph, &mut body, "halve", Halve { x: x.clone() })
        })?;
        ops::map(graph, &mut condition, &x, |x| u8::from(x > 1.0))
    })?;
    graph.compute_set("after");
    assert!(graph.compute_sets().map(|set| set.1).eq(["solver.step.halve", "solver.map", "after"]));
    let mut engine = Engine::compile(&graph, &Program::repeat_while(condition, &goes_on, body)?)?;
    engine.write(&x, &[100.0])?;
    engine.run()?;
    assert_eq!(engine.read(&x)?, [100.0 / 128.0]);
    Ok(())
}

#[test]
fn shapes_that_do_not_broadcast_are_refused() -> Result<()> {
    let (graph, program) = &mut start();
    let (a, b) = (graph.variable::<u8>("a", [2])?, graph.variable::<u8>("b", [3])?);
    assert_refused(
        ops::map(graph, program, (&a, &b), |(a, b)| a & b),
        "shapes [[2], [3]] do not broadcast",
    );
    Ok(())
}
