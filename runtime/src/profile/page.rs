//! The HTML page. The tables are written here; `page.js` draws the timeline and the maps.
//!
//! All of it is `inline`, so that only the programs that use it compile it.

use html_escape::encode_text;

use super::tables::{self, Table};
use super::trace::quoted;
use super::{Exchange, Profile, Span, TileExchange, TileMemory};

#[inline]
pub(super) fn render(profile: &Profile) -> String {
    let summary = tables::summary(profile);
    let summary: Vec<_> = summary.iter().map(encode_text).collect();
    format!(
        include_str!("page.html"),
        style = include_str!("page.css"),
        script = include_str!("page.js"),
        summary = summary.join("<br>"),
        totals = String::from_iter(
            tables::totals(profile)
                .iter()
                .map(|table| format!("<section>{}</section>", section(table)))
        ),
        vertices = section(&tables::vertices(profile)),
        phases = section(&tables::phases(profile)),
        threads = section(&tables::threads(profile)),
        messages = tables::messages(profile)
            .map_or(String::new(), |table| format!("<section>{}</section>", section(&table))),
        memory = section(&tables::memory(profile)),
        exchange = section(&tables::exchange(profile)),
        data = encode_text(&data(profile)),
    )
}

#[inline]
fn section(table: &Table) -> String {
    let cell = |tag: &str, column: usize, text: &str| {
        let class = if column < table.names { " class=name" } else { "" };
        format!("<{tag}{class}>{}</{tag}>", encode_text(text))
    };
    let headings = table.headings.iter().enumerate().filter(|_| !table.rows.is_empty());
    let headings: String = headings.map(|(column, text)| cell("th", column, text)).collect();
    let row = |row: &Vec<String>| {
        let cells = row.iter().enumerate().map(|(column, text)| cell("td", column, text));
        format!("<tr>{}</tr>\n", cells.collect::<String>())
    };
    format!(
        "<h2>{}</h2><p>{}</p>\n\
         <div class=rows><table><thead><tr>{headings}</tr></thead><tbody>\n{}</tbody></table></div>",
        table.title,
        encode_text(&table.note),
        table.rows.iter().map(row).collect::<String>()
    )
}

#[inline]
fn array<T>(items: impl IntoIterator<Item = T>, mut json: impl FnMut(T) -> String) -> String {
    let mut parts = Vec::new();
    for item in items {
        parts.push(json(item));
    }
    format!("[{}]", parts.join(","))
}

/// What the script draws, as JSON.
#[inline]
fn data(profile: &Profile) -> String {
    let lane = |spans: &Vec<Span>| {
        array(spans, |Span { phase, start, length }| {
            format!("[{phase},{},{}]", start.as_nanos(), length.as_nanos())
        })
    };
    let memory = |TileMemory { variables, temporaries, inputs, step }: &TileMemory| {
        let step = step.as_deref().map_or("null".into(), quoted);
        format!("[{variables},{temporaries},{inputs},{step}]")
    };
    let exchange = |(_, Exchange { step, tiles }): (usize, &Exchange)| {
        let tile = |TileExchange { tile, fetched, sent }: &_| format!("[{tile},{fetched},{sent}]");
        format!("[{},{}]", quoted(step), array(tiles, tile))
    };
    format!(
        r#"{{"names":{},"phases":{},"threads":{},"tiles":{},"exchanges":{}}}"#,
        array(&profile.phases, |phase| quoted(&phase.name())),
        lane(&profile.timeline.phases),
        array(&profile.timeline.threads, lane),
        array(profile.tiles(), memory),
        array(tables::largest(profile.exchanges(), Exchange::total), exchange),
    )
}
