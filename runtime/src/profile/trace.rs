//! The timeline in Chrome's trace event format.
//!
//! All of it is `inline`, so that only the programs that use it compile it.

use std::time::Duration;

use super::{Profile, Span, tables};

/// A JSON string.
#[inline]
pub(super) fn quoted(text: &str) -> String {
    format!("\"{}\"", v_jsonescape::escape_fmt(text))
}

#[inline]
fn microseconds(time: Duration) -> String {
    format!("{}.{:03}", time.as_micros(), time.subsec_nanos() % 1000)
}

#[inline]
pub(super) fn render(profile: &Profile) -> String {
    let timeline = &profile.timeline;
    let names: Vec<_> = profile.phases.iter().map(|phase| quoted(&phase.name())).collect();
    let threads = timeline.threads.iter().enumerate();
    let threads = threads.map(|(thread, tasks)| (format!("thread {thread}"), "task", tasks));
    let lanes = std::iter::once(("phases".into(), "phase", &timeline.phases)).chain(threads);

    let process = r#"{"ph":"M","pid":1,"name":"process_name","args":{"name":"tilewright"}}"#;
    let mut events = vec![process.to_owned()];
    for (id, (lane, category, spans)) in (1..).zip(lanes) {
        let place = format!(r#""pid":1,"tid":{id}"#);
        events.push(format!(
            r#"{{"ph":"M",{place},"name":"thread_name","args":{{"name":"{lane}"}}}}"#
        ));
        events.extend(spans.iter().map(|&Span { phase, start, length }| {
            let (name, start, length) = (&names[phase], microseconds(start), microseconds(length));
            format!(
                r#"{{"ph":"X",{place},"cat":"{category}","name":{name},"ts":{start},"dur":{length},"args":{{"phase":{phase}}}}}"#
            )
        }));
    }
    if let (Some(notice), Some(last)) = (tables::cut_notice(profile), timeline.phases.last()) {
        let (name, end) = (quoted(&notice), microseconds(last.start + last.length));
        events.push(format!(r#"{{"ph":"i","s":"g","pid":1,"tid":1,"name":{name},"ts":{end}}}"#));
    }
    format!("{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{}\n]}}\n", events.join(",\n"))
}
