//! Choosing one of a file's tensors.

use anyhow::{Result, bail};

/// The position of `wanted` among `names`. It may be left out if there is only one.
pub fn choose(names: &[String], wanted: Option<&str>) -> Result<usize> {
    const LISTED: usize = 10;
    const NEAREST: usize = 5;
    let found = names.iter().position(|name| name == wanted.unwrap_or(""));
    if let Some(at) = found.or((wanted.is_none() && names.len() == 1).then_some(0)) {
        return Ok(at);
    }
    let mut sorted = Vec::from_iter(names.iter().map(String::as_str));
    sorted.sort_unstable();
    let holds = match (names.len(), wanted) {
        (0, _) => "no tensors".into(),
        (1, _) => format!("only `{}`", names[0]),
        (count @ ..=LISTED, _) => format!("these {count}:\n  {}", sorted.join("\n  ")),
        (count, None) => format!("{count}, such as:\n  {}", sorted[..LISTED].join("\n  ")),
        (count, Some(wanted)) => {
            sorted.sort_by_cached_key(|name| {
                (!name.contains(wanted), strsim::levenshtein(name, wanted))
            });
            format!("{count}, of which the nearest are:\n  {}", sorted[..NEAREST].join("\n  "))
        }
    };
    match wanted {
        Some(name) => bail!("there is no tensor `{name}`; the file holds {holds}"),
        None => bail!("name a tensor, by adding `:NAME`; the file holds {holds}"),
    }
}
