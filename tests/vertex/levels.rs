//! Every SIMD level runs the same function, on instructions that exist.

use tilewright::prelude::*;

#[cfg(target_arch = "x86_64")]
#[path = "../../macros/src/features.rs"]
mod features;

/// A function with target features can be called safely only where they are all enabled. So this compiles
/// only if each of `fearless_simd`'s tokens proves all that `#[vertex]` enables for it.
#[cfg(target_arch = "x86_64")]
macro_rules! implied {
    ($($level:tt: $features:tt,)*) => {$(
        #[allow(dead_code, reason = "it only has to compile")]
        const _: () = {
            #[target_feature(enable = $features)]
            fn ours() {}
            simd::fearless_simd::kernel!(fn _theirs(_token: $level) { ours() });
        };
    )*};
}
#[cfg(target_arch = "x86_64")]
features::with_levels!(implied);

#[vertex(split(x, rows), par)]
#[contracts::requires(!x.contains(&13), "unlucky")]
fn guarded<T: Element>(
    _simd: impl Simd,
    piece: Piece,
    x: InOut<[u32]>,
    rows: Output<Rows<T>>,
    value: T,
) {
    (piece.start()..).zip(x).for_each(|(at, x)| *x += at as u32);
    rows.iter_mut().for_each(|row| row.fill(value));
}

#[test]
fn another_crates_attribute_applies_at_every_level() -> Result<()> {
    let mut graph = Graph::new(Target::host());
    let (x, rows) = (graph.variable("x", [3])?, graph.variable("rows", [3, 2])?.rows());
    let program = crate::fixtures::spread(&mut graph, Guarded { x: x.clone(), rows, value: 1_u8 });
    for level in SimdLevel::available() {
        let mut engine = Engine::compile_with(&graph, &program, Options::default().simd(level))?;
        engine.write(&x, &[13, 12, 11].map(|x| x - 1))?;
        engine.run()?;
        assert_eq!(engine.read(&x)?, [12; 3]);
        engine.run()?;
        assert!(engine.run().unwrap_err().to_string().contains("unlucky"), "{level}");
    }
    assert!(par_guarded(&mut [13], &mut RowsBuf::from_iter([[0]]), 1).is_err());
    Ok(())
}
