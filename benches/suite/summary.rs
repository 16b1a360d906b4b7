//! The table that ends `--ratios`.

use std::ops::RangeInclusive;

/// Ratios that are within a shared machine's noise.
const TIE: RangeInclusive<f64> = 0.8..=1.2;

/// Our speed against the fastest rayon or intrinsics peer, by family.
#[derive(Default)]
pub struct Summary {
    rows: Vec<Row>,
}

struct Row {
    family: &'static str,
    /// One for each case that has such a peer.
    ratios: Vec<f64>,
}

impl Summary {
    pub fn add(&mut self, family: &'static str, ratios: Vec<f64>) {
        if !ratios.is_empty() {
            self.rows.push(Row { family, ratios });
        }
    }

    pub fn print(&self) {
        if self.rows.is_empty() {
            return;
        }
        println!("\n| family | cases | geometric mean | range | wins | ties | losses |");
        println!("| --- | ---: | ---: | ---: | ---: | ---: | ---: |");
        let mut means = Vec::new();
        for Row { family, ratios } in &self.rows {
            let cases = ratios.len();
            let mean = geometric_mean(ratios);
            let least = tilewright::math::min(ratios);
            let most = tilewright::math::max(ratios);
            let wins = ratios.iter().filter(|&ratio| ratio > TIE.end()).count();
            let losses = ratios.iter().filter(|&ratio| ratio < TIE.start()).count();
            let ties = cases - wins - losses;
            println!(
                "| {family} | {cases} | {mean:.2}x | {least:.2} to {most:.2} | {wins} | {ties} | {losses} |"
            );
            means.push(mean);
        }
        println!(
            "\nGeometric mean over the families, each case against its fastest rayon or intrinsics peer: {:.2}x.",
            geometric_mean(&means)
        );
    }
}

fn geometric_mean(ratios: &[f64]) -> f64 {
    let sum_of_logs: f64 = ratios.iter().map(|ratio| ratio.ln()).sum();
    (sum_of_logs / ratios.len() as f64).exp()
}
