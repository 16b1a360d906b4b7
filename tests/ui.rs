//! What the compiler says about each mistake in a vertex, and the programs it must refuse.
//!
//! After changing a message: `TRYBUILD=overwrite cargo test --test ui`, then read the difference.

use std::fs;

#[test]
fn mistakes_are_refused_in_the_expected_words() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}

/// Each case marks its mistakes with `// mistake`, so an overwrite cannot let a second message in.
#[test]
fn each_mistake_has_one_message() {
    for entry in fs::read_dir("tests/ui").unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            let mistakes = fs::read_to_string(&path).unwrap().matches("// mistake").count();
            let output = fs::read_to_string(path.with_extension("stderr")).unwrap();
            let is_message = |line: &&str| line.starts_with("error") || line.starts_with("warning");
            assert_eq!(output.lines().filter(is_message).count(), mistakes, "{}", path.display());
        }
    }
}
