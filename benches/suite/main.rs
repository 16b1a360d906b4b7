//! Every op and every claim about the compiler, each beside its peers.
//!
//! `cargo bench --bench suite [FILTER]` runs them under criterion.
//! `cargo bench --bench suite -- --ratios [FILTER..]` alternates between us and each peer, and
//! prints medians as a table; on a noisy machine only those ratios mean much.
//! With `TILEWRIGHT_EXPLAIN` set, each of our plans is printed.

mod arithmetic;
mod compiler;
mod data;
mod gather;
mod harness;
mod indexing;
#[cfg(target_arch = "x86_64")]
mod intrinsics;
mod math;
mod nas;
mod own_data;
mod peer;
mod reductions;
mod scalar_multiply;
mod stencils;
mod threads;
mod views;

fn main() {
    let areas = [
        scalar_multiply::cases,
        gather::cases,
        indexing::cases,
        arithmetic::cases,
        math::cases,
        compiler::cases,
        stencils::cases,
        reductions::cases,
        nas::cases,
        own_data::cases,
        threads::cases,
        views::cases,
    ];
    let cases = areas.into_iter().flat_map(|cases| cases());
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if arguments.iter().any(|argument| argument == "--ratios") {
        let filters: Vec<_> =
            arguments.iter().filter(|argument| !argument.starts_with("--")).collect();
        if let Some(ratio) = filters.is_empty().then(compiler::peak_memory).flatten() {
            println!(
                "Peak memory of 8 vertices through temporaries: {ratio:.2}x input plus output.\n"
            );
        }
        harness::print_ratios(cases.filter(|case| {
            filters.is_empty() || filters.iter().any(|filter| case.name.contains(*filter))
        }));
    } else {
        harness::run_criterion(cases);
    }
}
