//! Each of the runtime's folders imports only from those that `lib.rs` declares before it.

use std::fs;
use std::path::{Path, PathBuf};

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().filter(|&end| end == "rs").map(|_| path.into())),
    }
}

/// The paths in `code` that leave its layer other than for one of the `allowed`. The code is
/// `depth` modules below its layer's own.
fn strays(code: &str, depth: usize, allowed: &[&str]) -> Vec<String> {
    let lines = code.lines().map(|line| line.split("//").next().unwrap_or(""));
    let is_stray = |line: &&str| {
        let goes_up = |path: &str| {
            !allowed.iter().any(|layer| {
                path.split(|c: char| !c.is_alphanumeric() && c != '_').next() == Some(layer)
            })
        };
        // An indented `super` may be in a module of tests.
        let to_the_root = "super::".repeat(depth + 1 + usize::from(line.starts_with(' ')));
        line.split("crate::").skip(1).any(goes_up) || line.contains(&to_the_root)
    };
    lines.filter(is_stray).map(String::from).collect()
}

#[test]
fn each_layer_imports_only_from_those_below() {
    let root = fs::read_to_string("src/lib.rs").unwrap();
    let modules =
        root.lines().filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod "));
    let layers: Vec<&str> = modules.map(|rest| rest.trim_end_matches(';')).collect();
    assert_eq!((layers.first(), layers.last()), (Some(&"base"), Some(&"__private")));
    for file in sources(Path::new("src")).iter().filter(|file| !file.ends_with("src/lib.rs")) {
        let parts: Vec<_> = file.iter().skip(1).map(|part| part.to_str().unwrap()).collect();
        let layer = if parts == ["private.rs"] { "__private" } else { parts[0] };
        let height = layers.iter().position(|&name| name == layer).expect("a file is in no layer");
        let depth = parts.len() - 1 - usize::from(file.ends_with("mod.rs"));
        let strays = strays(&fs::read_to_string(file).unwrap(), depth, &layers[..=height]);
        assert!(
            strays.is_empty(),
            "{} reaches up, or through the root: {strays:#?}",
            file.display()
        );
    }
}

#[test]
fn the_check_finds_each_way_up() {
    for line in
        ["use crate::exec::Pool;", "use crate::{Error};", "crate::Error", "use super::super::x;"]
    {
        assert_eq!(strays(line, 1, &["base"]), [line]);
    }
    assert!(
        strays("use crate::base::Error; // crate::Engine\nuse super::x;", 1, &["base"]).is_empty()
    );
}
