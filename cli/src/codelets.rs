//! `tilewright codelets`.

use tilewright::Codelet;

/// Every registered vertex, each followed by its fields.
pub fn listing() -> String {
    Codelet::all().iter().map(describe).collect::<Vec<_>>().join("\n")
}

fn describe(codelet: &Codelet) -> String {
    let mut text = format!("{}\n", codelet.name());
    for field in codelet.fields() {
        let split = if field.is_split() { " (split)" } else { "" };
        text += &format!("  {}: {}{split}\n", field.name(), field.type_name());
    }
    text
}
