//! Numbers and types as words, for messages and reports.

/// "1 task", "2 tasks".
pub(crate) fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// "96 B", "1.5 MiB".
pub(crate) fn size(bytes: usize) -> String {
    match bytes.max(1).ilog2() as usize / 10 {
        0 => format!("{bytes} B"),
        power => {
            let unit = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power - 1];
            format!("{:.1} {unit}", bytes as f64 / 1024_f64.powi(power as i32))
        }
    }
}

/// `alloc::vec::Vec<half::f16>` as `Vec<f16>`.
pub(crate) fn without_paths(name: &str) -> String {
    let is_punctuation = |c: char| !(c.is_alphanumeric() || c == '_' || c == ':');
    name.split_inclusive(is_punctuation).filter_map(|path| path.rsplit("::").next()).collect()
}
