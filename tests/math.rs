//! `math` against wider references, at every SIMD level. `scripts/math-errors` tries every `f32`.

use rayon::prelude::*;
use tilewright::math::{self, Random, Real};
use tilewright::prelude::*;

const NAMES: [&str; 6] = ["exp", "ln", "tanh", "erf", "sin", "cos"];
const REFERENCES: [fn(f64) -> f64; 6] =
    [f64::exp, f64::ln, f64::tanh, libm::erf, f64::sin, f64::cos];

#[vertex(split(x, out), par)]
fn apply<T: Element + Real>(function: usize, x: Input<[T]>, out: Output<[T]>) {
    let pairs = out.iter_mut().zip(x);
    match NAMES[function] {
        "exp" => pairs.for_each(|(out, &x)| *out = math::exp(x)),
        "ln" => pairs.for_each(|(out, &x)| *out = math::ln(x)),
        "tanh" => pairs.for_each(|(out, &x)| *out = math::tanh(x)),
        "erf" => pairs.for_each(|(out, &x)| *out = math::erf(x)),
        "sin" => pairs.for_each(|(out, &x)| *out = math::sin(x)),
        _ => pairs.for_each(|(out, &x)| *out = math::cos(x)),
    }
}

/// The greatest error in ulp, having checked that all levels agree. `rounded` gives a `T`'s nearest
/// value, and the gap from that to the next.
fn worst_error<T: Element + Real + Into<f64>>(
    function: usize,
    x: &[T],
    rounded: impl Fn(f64) -> [f64; 2] + Sync,
) -> f64 {
    let at_level = |level| {
        let mut out = x.to_vec();
        Options::default()
            .simd(level)
            .for_par(|| par_apply(function, x, &mut out))
            .unwrap()
            .unwrap();
        out
    };
    let (results, name) =
        (Vec::from_iter(SimdLevel::available().into_iter().map(at_level)), NAMES[function]);
    let error = |(at, &x): (usize, &T)| {
        let (x, found): (f64, f64) = (x.into(), results[0][at].into());
        assert!(
            results.iter().all(|other| other[at].agrees_with(results[0][at])),
            "{name}({x:e}) differs between levels"
        );
        let (exact, is_periodic) = (REFERENCES[function](x), function >= 4);
        let [nearest, gap] = rounded(exact);
        if is_periodic && x.is_finite() && x.abs() > 1e4 {
            let allowed = 4.0 * rounded(x)[1];
            assert!(
                found.abs() <= 1.0 && (found - exact).abs() <= allowed,
                "{name}({x:e}) is {found:e}"
            );
            return 0.0;
        } else if x == 0.0 || !x.is_finite() || !nearest.is_finite() {
            assert!(found.agrees_with(nearest), "{name}({x:e}) is {found:e}, not {nearest:e}");
            return 0.0;
        }
        let error = (found - exact).abs() / gap;
        assert!(error <= 4.0, "{name}({x:e}) is {found:e}, not {exact:e}");
        error
    };
    x.par_iter().enumerate().map(error).reduce(|| 0.0, f64::max)
}

fn single(exact: f64) -> [f64; 2] {
    let (nearest, below) = (exact as f32, (exact.abs() as f32).next_down().max(0.0));
    [nearest.into(), f64::from(below.next_up() - below)]
}

/// The reference is itself up to an ulp off.
fn double(exact: f64) -> [f64; 2] {
    [exact, exact.abs().next_up() - exact.abs()]
}

/// Any bits, every scale that matters, the neighbours of multiples of `pi / 2`, and the special values.
fn sample(count: usize) -> Vec<f64> {
    let random = Random::new(14);
    let any = (0..count as u64)
        .map(|at| random.bits(at))
        .map(|[low, high, ..]| f64::from_bits(u64::from(high) << 32 | u64::from(low)));
    let scaled = (0..4 * count).map(|at| {
        random.stream(1).normal::<f64>(at) * [0.01, 0.5, 1.0, 3.0, 60.0, 500.0, 5e3][at % 7]
    });
    let quarters = (0..6367).map(|at| f64::from(at) * std::f64::consts::FRAC_PI_2);
    let special =
        [0.0, 1.0, 5e-324, 1e-310, 1e-40, 88.72, 709.78, 745.1, f64::MAX, f64::INFINITY, f64::NAN];
    any.chain(scaled).chain(quarters).chain(special).chain(special.map(|x| -x)).collect()
}

#[test]
fn a_sample_is_within_4_ulp() {
    let doubles = sample(4000);
    let any = (0..4000).map(|at| f32::from_bits(Random::new(15).bits(at)[0]));
    let singles = Vec::from_iter(doubles.iter().map(|&x| x as f32).chain(any));
    for function in 0..NAMES.len() {
        assert!(
            worst_error(function, &singles, single) > 0.0
                && worst_error(function, &doubles, double) > 0.0
        );
    }
}

#[test]
#[ignore = "it takes minutes in a release build"]
fn every_f32_is_within_4_ulp() {
    let doubles = sample(4 << 20);
    for (function, name) in NAMES.into_iter().enumerate() {
        let part =
            |part: u32| Vec::from_iter((0..1 << 20).map(|low| f32::from_bits(part << 20 | low)));
        let worst =
            (0..1 << 12).map(|at| worst_error(function, &part(at), single)).fold(0.0, f64::max);
        println!(
            "{name}: f32 {worst:.2} ulp, f64 {:.0} ulp",
            worst_error(function, &doubles, double)
        );
    }
}

#[vertex(split(x, out))]
fn gelu_of_halves<S: Simd>(simd: S, x: Input<[f16]>, out: Output<[f16]>) {
    simd::map(simd, x, out, |x| x * 0.5 * (math::erf(x * 0.7) + 1.0));
}

#[test]
fn vectors_give_what_scalars_do() -> Result<()> {
    let halves = Vec::from_iter((0..u16::MAX).step_by(331).map(f16::from_bits));
    let found = Sweep::default().run(|graph, program| {
        let (x, out) = (
            graph.constant("x", [halves.len()], &halves)?,
            graph.temporary("out", [halves.len()])?,
        );
        ops::spread(graph, program, "gelu", GeluOfHalves { x, out: out.clone() }).map(|()| out)
    })?;
    for (x, found) in halves.into_iter().map(f16::to_f32).zip(found) {
        assert!(found.agrees_with(f16::from_f32(x * 0.5 * (math::erf(x * 0.7) + 1.0))), "{x}");
    }
    Ok(())
}

#[test]
fn reductions_match_plain_loops_at_every_length() {
    for len in (0..80).chain([1009]) {
        let whole = Vec::from_iter((0..len).map(|at| at * 37 % 101 - 50));
        let (mut floats, sum) =
            (Vec::from_iter(whole.iter().map(|&x| f64::from(x))), whole.iter().sum::<i32>());
        assert_eq!((math::sum(&whole), math::sum(&floats)), (sum, sum.into()));
        assert_eq!(math::max(&whole), whole.iter().copied().fold(i32::MIN, i32::max));
        assert_eq!(
            math::min_of(&floats, |x| x + 1.0),
            floats.iter().copied().fold(f64::INFINITY, f64::min) + 1.0
        );
        assert_eq!(math::dot(&floats, &floats), floats.iter().map(|x| x * x).sum::<f64>());
        assert_eq!(math::sum_of_pairs(&whole, &floats, |a, b| a + b as i32), 2 * sum);
        if let Some(middle) = floats.get_mut(len as usize / 2) {
            *middle = f64::NAN;
            assert!(math::max(&floats).is_nan() && math::min(&floats).is_nan());
        }
    }
    assert_eq!(
        (math::sum(&[f16::ONE; 4096]), math::sum(&[200_u8; 2])),
        (f16::from_f32(4096.0), 144)
    );
}

/// From `kat_vectors` in Random123.
#[test]
fn philox_gives_the_published_vectors() {
    assert_eq!(math::philox([0; 4], [0; 2]), [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
    assert_eq!(
        math::philox([u32::MAX; 4], [u32::MAX; 2]),
        [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]
    );
    let random = Random::new(0x299f_31d0_a409_3822).stream(0x0370_7344_1319_8a2e);
    assert_eq!(
        random.bits(0x85a3_08d3_243f_6a88),
        [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1]
    );
}

#[vertex(split(singles, doubles))]
fn noise(piece: Piece, random: Random, singles: Output<[f32]>, doubles: Output<[f64]>) {
    random.fill_normal(piece.start(), singles);
    random.stream(1).fill_uniform(piece.start(), doubles);
}

#[test]
fn draws_depend_on_their_position_alone() -> Result<()> {
    let random = Random::new(3);
    let found = Sweep::default().run(|graph, program| {
        let (singles, doubles) =
            (graph.temporary("singles", [301])?, graph.temporary("doubles", [301])?);
        ops::spread(
            graph,
            program,
            "noise",
            Noise { random, singles: singles.clone(), doubles: doubles.clone() },
        )?;
        ops::map(graph, program, (&singles, &doubles), |(a, b)| [f64::from(a), b])
    })?;
    let expected = |at| [random.normal::<f32>(at).into(), random.stream(1).uniform::<f64>(at)];
    assert_eq!(found, Vec::from_iter((0..301).map(expected)));
    Ok(())
}

#[test]
fn draws_have_the_right_moments() {
    let (mut uniform, mut normal) = (vec![0.0_f32; 100_000], vec![0.0_f64; 100_000]);
    Random::new(4).fill_uniform(0, &mut uniform);
    Random::new(5).fill_normal(0, &mut normal);
    assert!(math::min(&uniform) >= 0.0 && math::max(&uniform) < 1.0);
    for (power, moment) in [(1, 0.0), (2, 1.0), (3, 0.0), (4, 3.0)] {
        assert!(
            (math::sum_of(&uniform, |x| x.powi(power)) / 1e5 - 1.0 / (power + 1) as f32).abs()
                < 0.005
        );
        assert!(
            (math::sum_of(&normal, |x| x.powi(power)) / 1e5 - moment).abs()
                < 0.02 * f64::from(power)
        );
    }
}
