use tilewright::ops::StashForm;
use tilewright::prelude::*;

use crate::support::*;

const FORMS: [StashForm; 2] = [StashForm::Dynamic, StashForm::Switch];

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Pixel {
    channels: [u8; 3],
}

/// An engine whose programs stash `x`, restore into `out`, and reset both counters.
struct Ring {
    engine: Engine,
    x: Tensor<Pixel>,
    out: Tensor<Pixel>,
    counters: Tensor<u32>,
}

impl Ring {
    fn new(slots: usize, form: StashForm) -> Result<Self> {
        let graph = &mut Graph::new(Target::host());
        let (ring, x) = (graph.variable("ring", [slots, 5])?, graph.variable("x", [5])?);
        let counters = graph.variable("counters", [2])?;
        let mut programs: [Program; 3] = Default::default();
        ops::stash(graph, &mut programs[0], &ring, &counters.index(0)?, &x, form)?;
        let out = ops::restore(graph, &mut programs[1], &ring, &counters.index(1)?, form)?;
        graph.keep(&out)?;
        ops::fill(graph, &mut programs[2], &counters, 0)?;
        let engine = Engine::compile_many(graph, &programs, Options::default())?;
        Ok(Self { engine, x, out, counters })
    }

    fn stash(&mut self, value: u8) -> Result<()> {
        self.engine.write(&self.x, &[Pixel { channels: [value; 3] }; 5])?;
        self.engine.run_program(0)
    }

    fn restore(&mut self) -> Result<u8> {
        self.engine.run_program(1)?;
        let out = self.engine.read(&self.out)?;
        assert_eq!(out, [Pixel { channels: [out[0].channels[0]; 3] }; 5]);
        Ok(out[0].channels[0])
    }
}

#[test]
fn counters_wrap_around_over_several_runs() -> Result<()> {
    for form in FORMS {
        let mut ring = Ring::new(3, form)?;
        ring.stash(1)?;
        ring.stash(2)?;
        for value in 3..=10 {
            ring.stash(value)?;
            assert_eq!(ring.restore()?, value - 2);
        }
        assert_eq!(ring.engine.read(&ring.counters)?, [10 % 3, 8 % 3]);
    }
    Ok(())
}

#[test]
fn a_second_program_resets_the_counters() -> Result<()> {
    for form in FORMS {
        let mut ring = Ring::new(3, form)?;
        ring.stash(1)?;
        ring.stash(2)?;
        assert_eq!(ring.restore()?, 1);
        ring.engine.run_program(2)?;
        ring.stash(3)?;
        assert_eq!([ring.restore()?, ring.restore()?, ring.restore()?], [3, 2, 0]);
    }
    Ok(())
}

#[test]
fn one_slot_holds_the_latest() -> Result<()> {
    for form in FORMS {
        let mut ring = Ring::new(1, form)?;
        ring.stash(1)?;
        ring.stash(2)?;
        assert_eq!([ring.restore()?, ring.restore()?], [2, 2]);
    }
    Ok(())
}

#[test]
fn both_forms_give_the_same_in_a_loop_over_any_view() {
    for (view, shape) in
        VIEWS.map(|view| (view, [3, 30])).into_iter().chain([(View::Dense, [0, 2])])
    {
        let x = counting(&shape);
        for form in FORMS {
            // Stashes x, 2x, 4x and so on, twice for each restore. The third restore finds 32x.
            check((view, form), &(&x * 32), |graph, program| {
                let ring = view.of(graph, program, &counting(&[3, shape[0], shape[1]]))?;
                let (x, out) = (view.of(graph, program, &x)?, view.of(graph, program, &x)?);
                let (counters, two) = (graph.variable("counters", [2])?, list(graph, &[2])?);
                let (mut forward, mut backward) = (Program::default(), Program::default());
                ops::stash(graph, &mut forward, &ring, &counters.index(0)?, &x, form)?;
                ops::mul_in_place(graph, &mut forward, &x, &two)?;
                ops::restore_in_place(
                    graph,
                    &mut backward,
                    &ring,
                    &counters.index(1)?,
                    &out,
                    form,
                )?;
                let step = Program::sequence([Program::repeat(2, forward), backward]);
                program.push(Program::repeat(3, step));
                Ok(out)
            });
        }
    }
}

#[test]
fn a_counter_past_the_ring_writes_nothing() -> Result<()> {
    for form in FORMS {
        let (graph, setup) = &mut start();
        let (ring, x) = (&graph.variable("ring", [2, 3])?, &graph.variable("x", [3])?);
        let counter = &graph.variable("counter", [])?;
        ops::fill(graph, setup, counter, 77)?;
        let (mut stash, mut restore) = (setup.clone(), setup.clone());
        ops::stash(graph, &mut stash, ring, counter, x, form)?;
        assert_fails_cleanly(graph, &stash, ring, "77");
        ops::restore_in_place(graph, &mut restore, ring, counter, x, form)?;
        assert_fails_cleanly(graph, &restore, x, "77");

        let refused = ops::stash(graph, setup, ring, counter, ring, form);
        assert_refused(refused, "does not have slots of shape [2, 3]");
        assert_refused(ops::restore(graph, setup, &ring.slice(0, ..0)?, counter, form), "[0, 3]");
        let two = counter.flatten().broadcast(0, 2)?;
        assert_refused(ops::restore(graph, setup, ring, &two, form), "one element");
    }
    Ok(())
}
