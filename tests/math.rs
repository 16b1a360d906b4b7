//! `math` against wider references, at every SIMD level. `scripts/math-errors` tries every `f32`.

use rayon::prelude::*;
use tilewright::math::{self, Random, Real};
use tilewright::prelude::*;

const NAMES: [&str; 8] = ["exp", "ln", "tanh", "erf", "sin", "cos", "exp2", "log2"];
const REFERENCES: [fn(f64) -> f64; 8] =
    [f64::exp, f64::ln, f64::tanh, libm::erf, f64::sin, f64::cos, f64::exp2, f64::log2];

#[vertex(split(x, out), par)]
fn apply<T: Element + Real>(function: usize, x: Input<[T]>, out: Output<[T]>) {
    let pairs = out.iter_mut().zip(x);
    match NAMES[function] {
        "exp" => pairs.for_each(|(out, &x)| *out = math::exp(x)),
        "ln" => pairs.for_each(|(out, &x)| *out = math::ln(x)),
        "tanh" => pairs.for_each(|(out, &x)| *out = math::tanh(x)),
        "erf" => pairs.for_each(|(out, &x)| *out = math::erf(x)),
        "sin" => pairs.for_each(|(out, &x)| *out = math::sin(x)),
        "cos" => pairs.for_each(|(out, &x)| *out = math::cos(x)),
        "exp2" => pairs.for_each(|(out, &x)| *out = math::exp2(x)),
        _ => pairs.for_each(|(out, &x)| *out = math::log2(x)),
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
        let (exact, is_periodic) = (REFERENCES[function](x), matches!(name, "sin" | "cos"));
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
    let worst = [
        worst_errors_of_two(1 << 20, |x| x as f32, single),
        worst_errors_of_two(1 << 20, |x| x, double),
    ];
    for (at, name) in ["powf", "powf beyond 1e30", "atan2"].into_iter().enumerate() {
        println!("{name}: f32 {:.2} ulp, f64 {:.0} ulp", worst[0][at], worst[1][at]);
    }
}

#[vertex(each, par)]
fn of_two<T: Element + Real>(x: Input<T>, y: Input<T>, power: Output<T>, angle: Output<T>) {
    (*power, *angle) = (math::powf(*x, *y), math::atan2(*x, *y));
}

/// The greatest errors of `powf`, within `1e30` either way and beyond, and of `atan2`.
fn worst_errors_of_two<T: Element + Real + Into<f64>>(
    count: usize,
    narrow: fn(f64) -> T,
    rounded: fn(f64) -> [f64; 2],
) -> [f64; 3] {
    let special = [
        0.0,
        0.5,
        1.0,
        2.0,
        3.0,
        1e-310,
        1e-40,
        16_777_215.0,
        1e38,
        1e308,
        f64::INFINITY,
        f64::NAN,
    ];
    let special = [special, special.map(|x| -x)].concat();
    let mut pairs =
        Vec::from_iter(special.iter().flat_map(|&x| special.iter().map(move |&y| (x, y))));
    for (at, x) in sample(count).into_iter().enumerate() {
        // Powers that take a result anywhere in its range, and whole ones.
        let share = 2.0 * Random::new(16).uniform::<f64>(at) - 1.0;
        let limit = [1.0, 70.0, 110.0, 750.0][at % 4] / x.abs().ln();
        pairs.extend([
            (x.abs(), share * limit),
            (x, (9.0 * share).round()),
            (x, x * share),
            (x * share, x),
        ]);
    }
    let (x, y): (Vec<T>, Vec<T>) = pairs.into_iter().map(|(x, y)| (narrow(x), narrow(y))).unzip();
    let (mut worst, mut first) = ([0.0_f64; 3], None);
    for level in SimdLevel::available() {
        let (mut powers, mut angles) = (x.clone(), x.clone());
        Options::default()
            .simd(level)
            .for_par(|| par_of_two(&x, &y, &mut powers, &mut angles))
            .unwrap()
            .unwrap();
        let results = [powers, angles].concat();
        assert!(
            first
                .get_or_insert(results.clone())
                .iter()
                .zip(&results)
                .all(|(a, b)| a.agrees_with(*b))
        );
        for (at, found) in results.into_iter().map(Into::<f64>::into).enumerate() {
            let (x, y, is_power): (f64, f64, _) =
                (x[at % x.len()].into(), y[at % x.len()].into(), at < x.len());
            let exact = if is_power { x.powf(y) } else { x.atan2(y) };
            let [nearest, gap] = rounded(exact);
            let kind =
                if is_power { usize::from(!(1e-30..1e30).contains(&exact.abs())) } else { 2 };
            let error = if found.agrees_with(nearest) { 0.0 } else { (found - exact).abs() / gap };
            let has_its_sign =
                found.is_nan() || found.is_sign_negative() == exact.is_sign_negative();
            assert!(
                error <= [4.0, 16.0, 4.0][kind] && has_its_sign,
                "{kind} of {x:e}, {y:e} is {found:e}, not {exact:e}"
            );
            worst[kind] = worst[kind].max(error);
        }
    }
    worst
}

#[test]
fn powers_and_angles_keep_to_their_errors() {
    let worst =
        [worst_errors_of_two(2000, |x| x as f32, single), worst_errors_of_two(2000, |x| x, double)];
    assert!(worst.as_flattened().iter().all(|&error| error > 0.0));
}

#[test]
fn rounding_and_casts_give_what_the_language_does() {
    macro_rules! compare {
        ($x:expr; $($name:ident)*; $($to:ty)*) => {{
            $(assert!(math::$name($x).agrees_with($x.$name()), "{} of {:e}", stringify!($name), $x);)*
            $(assert_eq!(math::cast::<$to>($x), $x as $to, "{:e} as {}", $x, stringify!($to));)*
        }};
    }
    let edges =
        (-2..66).flat_map(|power| [-1.0, -0.5, 0.0, 0.5].map(|by| 2.0_f64.powi(power) + by));
    for x in edges.flat_map(|x| [x, -x]).chain(sample(1000)) {
        for x in [x.next_down(), x, x.next_up()] {
            compare!(x; floor ceil trunc round round_ties_even; u8 i8 u16 i16 u32 i32 u64 i64 usize isize);
        }
        for x in [(x as f32).next_down(), x as f32, (x as f32).next_up()] {
            compare!(x; floor ceil trunc round round_ties_even; u8 i8 u16 i16 u32 i32 u64 i64 usize isize);
        }
    }
    assert_eq!((math::cast::<u8>(-1), math::cast::<f32>(u64::MAX)), (255, u64::MAX as f32));
}

#[test]
fn a_look_up_clamps_its_index() {
    let table = Vec::from_iter(0..300);
    assert_eq!(
        [i32::MIN, -1, 7, 300, i32::MAX].map(|at| math::lookup(&table, at)),
        [0, 0, 7, 299, 299]
    );
    assert_eq!((math::lookup(&table, u8::MAX), math::lookup(&table, u64::MAX)), (255, 299));
    assert!(std::panic::catch_unwind(|| math::lookup::<u8>(&[], 0)).is_err());
}

#[vertex(split(index, out), par)]
fn look_up<I: Element + math::TableIndex>(
    simd: impl Simd,
    table: Input<[u8]>,
    index: Input<[I]>,
    out: Output<[u8]>,
) {
    simd::lookup(simd, table, index, out);
}

#[test]
fn slices_are_looked_up_as_elements_are() -> Result<()> {
    fn compare<I: Element + math::TableIndex>(table: &[u8], index: Vec<I>) -> Result<()> {
        for level in SimdLevel::available() {
            let mut out = vec![0; index.len()];
            Options::default().simd(level).for_par(|| par_look_up(table, &index, &mut out))??;
            assert!(
                out.into_iter().eq(index.iter().map(|&at| math::lookup(table, at))),
                "{level}, {}",
                table.len()
            );
        }
        Ok(())
    }
    for len in [1, 63, 128, 200, 256, 257, 1000, 1024, 1025] {
        let table = Vec::from_iter((0..len).map(|at| Random::new(17).bits(at)[0] as u8));
        compare(&table, (0..=u8::MAX).chain(0..77).collect())?;
        compare(&table, (0..1100).chain((0..u16::MAX).step_by(97)).collect())?;
        compare(&table, (-99..1100_i16).collect())?;
    }
    Ok(())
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
