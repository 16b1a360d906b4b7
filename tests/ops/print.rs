use std::path::PathBuf;
use std::process::Command;

use tilewright::prelude::*;

use crate::support::*;

/// Standard error can only be read from outside, so the test runs itself as a child.
#[test]
fn tensors_are_printed_in_program_order() -> Result<()> {
    const CHILD: &str = "TILEWRIGHT_TEST_PRINTS";
    if std::env::var_os(CHILD).is_some() {
        return print_some();
    }
    // Under emulation, the child needs the emulator too.
    let runner = std::env::var("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER").unwrap_or_default();
    let runner = runner.split_whitespace().filter(|_| cfg!(target_arch = "aarch64"));
    let mut words = runner.map(PathBuf::from).chain(std::env::current_exe());
    let output = Command::new(words.next().unwrap())
        .args(words)
        .args(["--exact", "print::tensors_are_printed_in_program_order", "--nocapture"])
        .env(CHILD, "1")
        .output()
        .unwrap();
    let expected = "\
        x: Tensor<i32>[2, 2] = [[1, 3], [2, 4]]\n\
        x: Tensor<i32>[2, 2] = [[11, 13], [12, 14]]\n\
        corner: Tensor<i32>[] = 21\n\
        none: Tensor<i32>[0, 2] = []\n\
        long: Tensor<i32>[1, 2000] = [[1, 2, 3, ..., 1998, 1999, 2000]]\n";
    assert_eq!(String::from_utf8_lossy(&output.stderr), expected);
    Ok(())
}

fn print_some() -> Result<()> {
    let (graph, program) = &mut start();
    let (x, ten) = (View::Dense.of(graph, program, &counting(&[2, 2]))?, list(graph, &[10])?);
    let mut body = Program::default();
    ops::print(graph, &mut body, "x", &x.permute([1, 0])?)?;
    ops::add_in_place(graph, &mut body, &x, &ten)?;
    program.push(Program::repeat(2, body));
    ops::print(graph, program, "corner", &x.flatten().index(0)?)?;
    ops::print(graph, program, "none", &x.slice(0, ..0)?)?;
    let long = constant(graph, &counting(&[1, 2000]))?;
    ops::print(graph, program, "long", &long)?;
    Engine::compile(graph, program)?.run()
}
