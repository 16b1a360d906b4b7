//! The text, the trace and the page.

use std::fs;

use serde_json::Value;
use tilewright::prelude::*;

use crate::{Blend, after_one_run, before_any_run, profiling, spread};

const MARKUP: &str = r#"</script><b>"x""#;

/// Two turns of one compute set, which has the same name as one of its tensors.
fn profile_of(name: &str) -> Result<Profile> {
    let mut graph = Graph::new(Target::host());
    let (x, table) = (graph.variable("x", [4096])?, graph.variable(name, [100])?);
    let out = graph.variable("out", [4096])?;
    let body =
        Program::sequence([spread(&mut graph, name, Blend { x, table, out })?, Program::sync()]);
    after_one_run(&graph, &Program::repeat(2, body), profiling(2).cache_bytes(256))
}

fn spans(profile: &Profile, category: &str) -> Vec<Value> {
    let trace: Value = serde_json::from_str(&profile.to_chrome_trace()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap().iter();
    events.filter(|event| event["ph"] == "X" && event["cat"] == category).cloned().collect()
}

/// The JSON that the page's script reads.
fn page_data(page: &str) -> Value {
    let (_, rest) = page.split_once(r#"<div id="data" hidden>"#).unwrap();
    let text = rest.split_once('<').unwrap().0;
    serde_json::from_str(&text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"))
        .unwrap()
}

#[test]
fn the_trace_has_every_task_inside_a_phase() -> Result<()> {
    let profile = profile_of("blend")?;
    let (phases, tasks) = (spans(&profile, "phase"), spans(&profile, "task"));
    let counted: u64 = profile.threads().iter().map(|thread| thread.tasks).sum();
    assert_eq!((phases.len(), tasks.len() as u64), (2, counted));
    let nanoseconds = |time: &Value| (time.as_f64().unwrap() * 1e3).round() as u64;
    let ends = |span: &Value| {
        (nanoseconds(&span["ts"]), nanoseconds(&span["ts"]) + nanoseconds(&span["dur"]))
    };
    for (start, end) in tasks.iter().map(ends) {
        assert!(phases.iter().map(ends).any(|phase| phase.0 <= start && end <= phase.1));
    }
    Ok(())
}

#[test]
fn names_stay_text_in_the_trace_and_the_page() -> Result<()> {
    for name in [MARKUP, "<!-- &amp; \\ \n\t\u{0} \u{2028} {data} é"] {
        let (profile, plain) = (profile_of(name)?, profile_of("plain")?);
        assert_eq!(spans(&profile, "phase")[0]["name"], name);
        let page = profile.to_html();
        assert_eq!(page.matches('<').count(), plain.to_html().matches('<').count());
        let data = page_data(&page);
        assert_eq!([&data["names"][0], &data["exchanges"][0][0], &data["tiles"][63][3]], [name; 3]);
    }
    let page = profile_of(MARKUP)?.to_html();
    let cell = r#"<td class=name>&lt;/script&gt;&lt;b&gt;"x"</td>"#;
    for next in ["Blend", "variable"] {
        assert!(page.contains(&format!("{cell}<td class=name>{next}</td>")), "{page}");
    }
    Ok(())
}

#[test]
fn the_page_loads_nothing() -> Result<()> {
    let page = profile_of("blend")?.to_html();
    for reference in ["//www", "http", "src=", "href=", "url(", "import", "fetch("] {
        assert!(!page.contains(reference), "{reference}");
    }
    Ok(())
}

#[test]
fn an_empty_profile_is_still_well_formed() -> Result<()> {
    let profile = before_any_run(&Graph::new(Target::host()), &Program::default())?;
    assert!(spans(&profile, "phase").is_empty());
    assert_eq!(page_data(&profile.to_html())["tiles"].as_array().unwrap().len(), 64);
    let text = profile.to_string();
    assert!(text.starts_with("0 runs") && text.contains("Vertices: none"), "{text}");
    Ok(())
}

#[test]
fn saving_makes_the_folder_or_says_why_not() -> Result<()> {
    let root = std::path::Path::new(env!("CARGO_TARGET_TMPDIR"));
    let root = root.join(format!("profile-{}", std::process::id()));
    let (profile, folder) = (profile_of("blend")?, root.join("new"));
    profile.save(&folder)?;
    let saved = ["profile.txt", "trace.json", "profile.html"];
    assert_eq!(
        saved.map(|name| fs::read_to_string(folder.join(name)).unwrap()),
        [profile.to_string(), profile.to_chrome_trace(), profile.to_html()]
    );
    let under_a_file = folder.join("trace.json/more");
    let message = profile.save(&under_a_file).unwrap_err().to_string();
    assert!(
        message.starts_with(&format!("cannot save the profile to {}: ", under_a_file.display()))
    );
    fs::remove_dir_all(root).unwrap();
    Ok(())
}
