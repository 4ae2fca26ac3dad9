//! `--trace`: the device's commands in the Chrome trace format.

use std::path::Path;

use anyhow::Result;
use bellsolve::{Device, Span};
use serde_json::json;

const TRACKS: [&str; 3] = ["host", "transfers", "kernels"];

pub fn write(path: Option<&Path>, device: &Device) -> Result<()> {
    let Some(path) = path.filter(|_| super::launch::ranks().is_first()) else { return Ok(()) };
    let spans = device.take_trace()?;
    if spans.is_empty() {
        super::print::note("note: the trace is empty, because nothing ran on an OpenCL device");
    }
    let thread = |track| TRACKS.iter().position(|known| *known == track);
    let name_track =
        |track| json!({"name": "thread_name", "ph": "M", "pid": 0, "tid": thread(track), "args": {"name": track}});
    let event = |&Span { name, track, bytes, items, start, end }: &Span| {
        let (begins, lasts) = (start as f64 / 1e3, end.saturating_sub(start) as f64 / 1e3);
        let args = if items > 0 { json!({"bytes": bytes, "work-items": items}) } else { json!({"bytes": bytes}) };
        json!({"name": name, "cat": track, "ph": "X", "pid": 0, "tid": thread(track), "ts": begins, "dur": lasts, "args": args})
    };
    let events: Vec<_> = TRACKS.map(name_track).into_iter().chain(spans.iter().map(event)).collect();
    let trace = json!({"traceEvents": events});
    Ok(bellsolve::io::write_atomically(path, |out| Ok(serde_json::to_writer(out, &trace)?))?)
}
