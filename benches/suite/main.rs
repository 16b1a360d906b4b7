//! Every op and every claim about the compiler, each beside its peers.
//!
//! `cargo bench --bench suite [FILTER]` runs them under criterion.
//! `cargo bench --bench suite -- --ratios [FILTER..]` alternates between us and each peer, and
//! prints medians as a table, then a summary by family; on a noisy machine only ratios mean much.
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
mod products;
mod recurrences;
mod reductions;
mod scalar_multiply;
mod stencils;
mod summary;
mod threads;
mod views;

use harness::Family;

fn main() {
    let mut families = [
        Family::new("arithmetic", [scalar_multiply::cases(), arithmetic::cases()]),
        Family::new("gathers and indexing", [gather::cases(), indexing::cases()]),
        Family::new("maths", [math::cases()]),
        Family::new("products", [products::cases()]),
        Family::new("the compiler", [compiler::cases()]),
        Family::new("stencils", [stencils::cases()]),
        Family::new("recurrences", [recurrences::cases()]),
        Family::new("reductions", [reductions::cases()]),
        Family::new("NAS kernels", [nas::cases()]),
        Family::new("your own data", [own_data::cases()]),
        Family::new("threads", [threads::cases()]),
        Family::new("views", [views::cases()]),
    ];
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if arguments.iter().any(|argument| argument == "--ratios") {
        let filters: Vec<_> =
            arguments.iter().filter(|argument| !argument.starts_with("--")).collect();
        if let Some(ratio) = filters.is_empty().then(compiler::peak_memory).flatten() {
            println!(
                "Peak memory of 8 vertices through temporaries: {ratio:.2}x input plus output.\n"
            );
        }
        for family in &mut families {
            family.cases.retain(|case| {
                filters.is_empty() || filters.iter().any(|filter| case.name.contains(*filter))
            });
        }
        harness::print_ratios(families);
    } else {
        harness::run_criterion(families.into_iter().flat_map(|family| family.cases));
    }
}
