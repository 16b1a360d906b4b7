//! What a macro can learn about where it stands. It is given only its item, so this reads the source.

/// Whether an attribute plainly stands directly in an `impl` or a `trait`. In doubt it does not, and
/// rustc's own errors follow.
pub fn is_in_impl(attribute: proc_macro::Span) -> Option<bool> {
    let indent = attribute.column().checked_sub(1).filter(|&indent| indent > 0)?;
    let source = std::fs::read_to_string(attribute.local_file()?).ok()?;
    let mut lines: Vec<&str> = source.lines().take(attribute.line()).collect();
    lines.pop()?.get(indent..).filter(|own| own.starts_with("#[") && own.contains("vertex"))?;

    let is_further_out =
        |line: &&str| (0..indent.min(line.len())).contains(&(line.len() - line.trim_start().len()));
    let since = &lines[lines.iter().rposition(is_further_out)?..];
    let count = |brace| since.iter().map(|line| line.matches(brace).count()).sum::<usize>();
    let mut words = since[0]
        .split([' ', '\t', '<'])
        .skip_while(|word| ["", "pub", "pub(crate)", "unsafe"].contains(word));
    Some(matches!(words.next(), Some("impl" | "trait")) && count('{') == count('}') + 1)
}
