//! `codelets`, `bench`, profiles, and what all commands share.

use serde_json::Value;
use tilewright::Codelet;

use crate::folder::{Folder, sample};

const QUICK: &str = "--kib 64 --millis 0";

#[test]
fn codelets_lists_every_instance_with_its_fields() {
    let listing = Folder::new().succeed("codelets");
    assert!(
        Codelet::all().iter().all(|codelet| listing.lines().any(|line| line == codelet.name()))
    );
    let entry = "FastGatherVertex<half,short>\n  data_: Input<Rows<f16>> (split)\n";
    assert!(listing.contains(entry), "{listing}");
    assert!(listing.contains("  tolerance: f32\n"), "{listing}");
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Folder::new().command("codelets").stdout(writer).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn a_profile_is_printed_and_saved() {
    let folder = sample();
    let run = "run gather-last-dim data.npy index.npy -o out.npy --profile";
    folder.refuse(&format!("{run} data.npy"), &["cannot save the profile"]);

    let table = folder.succeed(&format!("{run} new/folder"));
    assert!(table.contains("gather_last_dim"), "{table}");
    assert_eq!(folder.read("new/folder/profile.txt"), table.as_bytes());
    let saved = ["out.npy", "new/folder/trace.json", "new/folder/profile.html"];
    assert!(saved.iter().all(|name| !folder.read(name).is_empty()));
}

#[test]
fn bench_covers_every_op_that_run_has() {
    let folder = Folder::new();
    let text = folder.succeed(&format!("bench {QUICK} --json --threads 3 --simd baseline"));
    let report: Value = serde_json::from_str(&text).unwrap();
    assert_eq!((&report["threads"], &report["simd"]), (&3.into(), &"baseline".into()));

    let cases = report["cases"].as_array().unwrap();
    let help = folder.succeed("run --help");
    let ops = help.lines().skip_while(|&line| line != "Ops:").skip(1);
    let mut ops: Vec<_> = ops.map_while(|line| line.split_whitespace().next()).collect();
    let mut measured: Vec<_> = cases.iter().map(|case| case["op"].as_str().unwrap()).collect();
    measured.push("help");
    ops.sort();
    measured.sort();
    measured.dedup();
    assert_eq!(measured, ops);

    let copy = report["copy_gb_per_second"].as_f64().unwrap();
    for case in cases {
        let [bytes, seconds, speed, share] = ["bytes", "seconds", "gb_per_second", "share_of_copy"]
            .map(|key| case[key].as_f64().unwrap());
        assert!((65536.0..2.0 * 65536.0).contains(&bytes), "{case}");
        assert!((bytes / seconds / 1e9 / speed - 1.0).abs() < 1e-9, "{case}");
        assert!((speed / copy / share - 1.0).abs() < 1e-9, "{case}");
    }
}

#[test]
fn bench_prints_a_table_for_one_op() {
    let folder = Folder::new();
    let table = folder.succeed(&format!("bench gather-last-dim {QUICK}"));
    let rows = table.lines().filter(|line| line.ends_with('%'));
    let ops: Vec<_> = rows.filter_map(|row| row.split_whitespace().next()).collect();
    assert_eq!(ops, ["copy", "gather-last-dim", "gather-last-dim"], "{table}");

    folder.refuse("bench matmul", &["matmul", "scalar-multiply"]);
    folder.refuse("bench --kib 0", &["64.."]);
    folder.refuse("bench --threads 5000", &["1 to 1024"]);
}
