//! The only file that knows Python. `sipcap/_engine.pyi` describes it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::types::Float64Type;
use arrow_array::{RecordBatch, RecordBatchIterator};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCapsule, PyDict};

use crate::capture::{Capture, Progress, Sources, survey};
use crate::decode::events::Binding;
use crate::decode::{self, Options, SKIP_NAMES, Skip};
use crate::error::Error;
use crate::extract::{self, Wanted};
use crate::net::connections::Ending;
use crate::net::{Endpoint, Path, Transport};
use crate::part::{self, Boundary, Part};
use crate::partition::{Penalties, Point};
use crate::pipeline::{self, Delivery, Totals};
use crate::seam::Topic;
use crate::table_file;
use crate::tables::Tables;
use crate::tls::keylog::KeyLog;
use crate::tls::session::Unread;
use crate::track::{Fault, LinkedBy, Outcome};

pyo3::import_exception!(sipcap.errors, SipcapError);

/// How often Python gets to hear Ctrl-C and draw progress.
const PATIENCE: Duration = Duration::from_millis(100);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        SipcapError::new_err(error.to_string())
    }
}

/// Bounds are nanoseconds, and whether they count from the first packet.
#[derive(FromPyObject)]
struct Request {
    paths: Vec<PathBuf>,
    t1_ns: i64,
    filter: Option<String>,
    start: Option<(i64, bool)>,
    end: Option<(i64, bool)>,
    messages: bool,
    headers: Vec<String>,
    aliases: Vec<(String, String)>,
    find_aliases: bool,
    /// For each path, if not empty.
    clock_offsets_ns: Vec<i64>,
    copy_lag_ns: Option<i64>,
    keylogs: Vec<PathBuf>,
}

impl Request {
    fn split(self) -> (Sources, Options, CancelOnDrop) {
        let bound = |(nanos, relative)| match relative {
            true => decode::Bound::AfterFirstPacket(nanos),
            false => decode::Bound::At(nanos),
        };
        let (from, to) = (self.start.map(bound), self.end.map(bound));
        let aliases =
            self.aliases.iter().filter_map(|(alias, host)| alias.parse().ok().zip(host.parse().ok()));
        let options = Options {
            t1: self.t1_ns,
            filter: self.filter,
            from,
            to,
            keep_messages: self.messages,
            headers: self.headers,
            aliases: aliases.collect(),
            copy_lag: self.copy_lag_ns,
            key_logs: self.keylogs,
            find_aliases: self.find_aliases,
            clock_offsets: self.paths.iter().cloned().zip(self.clock_offsets_ns).collect(),
        };
        let progress = Arc::<Progress>::default();
        (Sources { paths: self.paths, progress: progress.clone() }, options, CancelOnDrop(progress))
    }
}

#[derive(FromPyObject)]
struct BoundaryRequest {
    path: PathBuf,
    offset: u64,
    take_over_from: i64,
}

#[derive(FromPyObject)]
struct PartRequest {
    paths: Vec<PathBuf>,
    start: Option<(PathBuf, u64)>,
    entry: Option<BoundaryRequest>,
    exit: Option<BoundaryRequest>,
}

struct CancelOnDrop(Arc<Progress>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancelled.store(true, Relaxed);
    }
}

/// Waits a moment without the GIL. None if nothing came.
fn receive<T: Send>(py: Python, receiver: &Mutex<Receiver<T>>) -> PyResult<Option<T>> {
    let received = py
        .detach(|| receiver.lock().map_or(Err(RecvTimeoutError::Disconnected), |r| r.recv_timeout(PATIENCE)));
    py.check_signals()?;
    match received {
        Err(RecvTimeoutError::Disconnected) => {
            Err(Error::new("the engine stopped unexpectedly. This is a bug in sipcap; please report it.")
                .into())
        }
        other => Ok(other.ok()),
    }
}

#[pyclass(frozen)]
struct Rows(RecordBatch);

#[pymethods]
impl Rows {
    fn __len__(&self) -> usize {
        self.0.num_rows()
    }

    #[getter]
    fn size(&self) -> usize {
        self.0.columns().iter().filter_map(|column| column.to_data().get_slice_memory_size().ok()).sum()
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema); // the protocol lets a producer ignore it
        let batches = RecordBatchIterator::new([Ok(self.0.clone())], self.0.schema());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), c"arrow_array_stream")
    }
}

#[pyclass]
struct TableFile(table_file::TableFile);

#[pymethods]
impl TableFile {
    #[new]
    fn new(folder: PathBuf, like: &Rows, compressed: bool) -> PyResult<Self> {
        Ok(Self(table_file::TableFile::create(&folder, &like.0, compressed)?))
    }

    fn write(&mut self, py: Python, rows: &Rows) -> PyResult<()> {
        Ok(py.detach(|| self.0.write(&rows.0))?)
    }

    fn finish(&mut self) -> PyResult<usize> {
        let file = self.0.finish()?.try_clone()?;
        #[cfg(unix)]
        let handle = std::os::fd::IntoRawFd::into_raw_fd(file);
        #[cfg(windows)]
        let handle = std::os::windows::io::IntoRawHandle::into_raw_handle(file);
        Ok(handle as usize)
    }
}

#[pyclass]
struct Pass {
    deliveries: Mutex<Receiver<Delivery>>,
    progress: CancelOnDrop,
    #[pyo3(get)]
    totals: Option<Py<PyDict>>,
}

#[pymethods]
impl Pass {
    #[new]
    #[pyo3(signature = (request, part=None))]
    fn new(request: Request, part: Option<PartRequest>) -> Self {
        let (sources, options, progress) = request.split();
        let deliveries = match part {
            None => pipeline::start(sources, options),
            Some(PartRequest { paths, start, entry, exit }) => {
                let boundary = |BoundaryRequest { path, offset, take_over_from }| Boundary {
                    path,
                    offset,
                    take_over_from,
                };
                let compares_clocks = sources.paths.len() > 1;
                let part =
                    Part { start, entry: entry.map(boundary), exit: exit.map(boundary), compares_clocks };
                part::start(Sources { paths, ..sources }, options, part)
            }
        };
        Self { deliveries: Mutex::new(deliveries), progress, totals: None }
    }

    #[getter]
    fn bytes_read(&self) -> u64 {
        self.progress.0.bytes_read.load(Relaxed)
    }

    fn cancel(&self) {
        self.progress.0.cancelled.store(true, Relaxed);
    }

    fn stop_pipes(&self) {
        self.progress.0.pipes_stopped.store(true, Relaxed);
    }

    fn poll(&mut self, py: Python) -> PyResult<Option<(&'static str, Rows)>> {
        match receive(py, &self.deliveries)? {
            Some(Delivery::Rows(table, rows)) => return Ok(Some((table, Rows(rows)))),
            Some(Delivery::Done(totals)) => self.totals = Some(describe(py, *totals?)?.unbind()),
            None => {}
        }
        Ok(None)
    }
}

fn describe(py: Python, totals: Totals) -> PyResult<Bound<PyDict>> {
    let Totals { files, mut packets, mut output, tracked, clock_offsets, clock_steps, part } = totals;
    let copy_lag = std::mem::take(&mut output.lag_samples).lag();
    packets.skipped[Skip::NotSipOrRtp as usize] += tracked.not_rtp;
    let skipped = SKIP_NAMES.into_iter().zip(packets.skipped).skip(1).filter(|&(_, count)| count > 0);
    let messages = &output.messages;
    let requests = messages.methods.iter().zip(&messages.requests).filter(|(_, count)| **count > 0);
    let mut agents: Vec<_> = messages.agents.iter().collect();
    agents.sort_unstable_by_key(|&(at, (order, _))| (part.is_some().then_some(order), at));
    let agents: Vec<_> = agents.into_iter().map(|(at, (_, name))| (at.host, at.port, name)).collect();
    let too_deep = packets.skipped[Skip::OverLimit as usize].saturating_sub(output.over_host_limit);
    let limits_reached = BTreeMap::from([
        ("tunnel_depth", too_deep),
        ("hosts", output.over_host_limit),
        ("message_bytes", output.too_long),
        ("fragment_bytes", packets.over_fragment_limit),
        ("flows", packets.over_flow_limit),
        ("open_calls", tracked.over_open_limit),
        ("legs", tracked.over_leg_limit),
        ("open_streams", tracked.over_stream_limit),
    ]);
    let ends = packets.seconds.iter().skip(1).copied().chain([(0, messages.count, packets.bytes)]);
    let traffic: Vec<_> =
        packets.seconds.iter().zip(ends).map(|(a, b)| (a.0, b.1 - a.1, b.2 - a.2)).collect();
    let totals = PyDict::new(py);
    macro_rules! set {
        ($($name:ident: $value:expr,)*) => { $(totals.set_item(stringify!($name), $value)?;)* };
    }
    set! {
        hosts: output.hosts.all().map(|address| address.to_string()).collect::<Vec<_>>(),
        methods: &messages.methods,
        agents: agents,
        closed_windows: output.closed_windows.iter().map(|(second, at)| (*second, at.host, at.port)).collect::<Vec<_>>(),
        aliases: output.translations.aliases.iter().copied().collect::<Vec<_>>(),
        clock_offsets: clock_offsets.iter().map(|(path, ahead)| (path.as_os_str(), *ahead)).collect::<Vec<_>>(),
        agent_clocks: output.agents.clocks.iter().filter_map(|&(host, ahead)| Some((host, ahead.filter(|&ahead| ahead != 0)?))).collect::<Vec<_>>(),
        reported: output.agents.reported,
        copy_lag: copy_lag,
        recording_ends: tracked.recording_ends,
        seconds: traffic,
        untimed: files.untimed,
        unread_tls: packets.unread_tls,
        transport_errors: tracked.transport_errors,
        cut_short: files.cut_short,
        damaged: files.damaged,
        empty: files.empty,
        drops: files.drops,
        packets: packets.packets,
        origin: packets.origin,
        first_time: packets.first_time,
        last_time: packets.last_time,
        duplicates: packets.skipped[Skip::Copy as usize] + tracked.rtp_copies,
        truncated: packets.truncated,
        skipped: skipped.collect::<BTreeMap<_, _>>(),
        unknown_links: packets.unknown_links.into_iter().collect::<Vec<_>>(),
        backwards: packets.backwards,
        largest_step_back: packets.largest_step_back,
        clock_steps: clock_steps.iter().map(|step| (step.frame, step.time - step.offset, step.size)).collect::<Vec<_>>(),
        incomplete_datagrams: packets.incomplete_datagrams,
        skipped_stream_bytes: output.skipped_stream_bytes,
        over_limit: limits_reached.values().sum::<u64>(),
        limits_reached: limits_reached,
        requests: requests.collect::<BTreeMap<_, _>>(),
        responses: messages.responses().into_iter().map(|(status, count)| (status.to_string(), count)).collect::<BTreeMap<_, _>>(),
        malformed: messages.malformed,
        retransmissions: tracked.retransmissions,
        ack_retransmissions: tracked.ack_retransmissions,
        response_retransmissions: tracked.response_retransmissions,
        timeouts: tracked.timeouts,
        transactions: tracked.transactions,
        answered_transactions: tracked.answered_transactions,
        orphan_responses: tracked.orphan_responses,
        early_responses: tracked.early_responses,
    }
    if let Some(part) = part {
        set! {
            lead_in_packets: part.lead_in_packets,
            keys: (part.entry.key, part.exit.key),
            streams: (part.entry.stream, part.exit.stream),
            most_agents: decode::REMEMBERED_AGENTS,
            watch_until: part.watch_until,
            settled_jumps: part.jumps.settled,
            handed_on_jumps: part.jumps.handed_on,
            misfit: part.misfit.map(|topic| Topic::NAMES[topic as usize]),
        }
    }
    Ok(totals)
}

/// First and last frame, source host and port, destination host and port, SSRC.
type WantedTuple = (u64, u64, u32, u16, u32, u16, Option<u32>);
/// Frame, time, link type, length on the wire, bytes.
type PacketTuple = (u64, i64, u32, u32, Vec<u8>);

#[pyfunction]
fn extract_packets(py: Python, request: Request, wanted: Vec<WantedTuple>) -> PyResult<Vec<PacketTuple>> {
    let wanted = wanted.into_iter().map(|(first_frame, last_frame, src, src_port, dst, dst_port, ssrc)| {
        let path =
            Path { src: Endpoint { host: src, port: src_port }, dst: Endpoint { host: dst, port: dst_port } };
        Wanted { first_frame, last_frame, path, ssrc }
    });
    let wanted: Vec<_> = wanted.collect();
    let (sources, options, _cancel) = request.split();
    let (sender, receiver) = channel();
    std::thread::spawn(move || sender.send(extract::extract(sources, &options, &wanted)));
    let receiver = Mutex::new(receiver);
    loop {
        if let Some(packets) = receive(py, &receiver)? {
            return Ok(packets?
                .into_iter()
                .map(|(frame, one)| (frame, one.time, one.link, one.wire_length, one.data))
                .collect());
        }
    }
}

#[pyfunction]
fn key_log_of(py: Python, request: Request, sessions: Vec<u64>) -> PyResult<String> {
    let (sources, options, _cancel) = request.split();
    let (sender, receiver) = channel();
    let gather = move || -> Result<String, Error> {
        let mut log = KeyLog::read(&options.key_logs)?;
        log.embedded = sources.progress.secrets.clone();
        let mut capture = Capture::open(sources)?;
        while capture.advance()?.is_some() {}
        Ok(log.excerpt(&sessions))
    };
    std::thread::spawn(move || sender.send(gather()));
    let receiver = Mutex::new(receiver);
    loop {
        if let Some(text) = receive(py, &receiver)? {
            return Ok(text?);
        }
    }
}

#[pyfunction]
fn partition(
    py: Python,
    points: Vec<Point>,
    ends: Vec<usize>,
    level: f64,
    line: Option<f64>,
) -> Vec<(usize, bool)> {
    py.detach(|| crate::partition::partition(&points, &ends, Penalties { level, line }))
}

/// The rows of a data frame, taken without a copy.
fn batches_of(table: &Bound<PyAny>) -> PyResult<Vec<RecordBatch>> {
    let capsule = table.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: by Arrow's PyCapsule interface, a capsule of this name holds a stream that may be moved out.
    #[allow(unsafe_code)]
    let reader = unsafe { RecordBatchStreamReader::from_raw(stream.cast().as_ptr()) };
    reader.and_then(Iterator::collect).map_err(|error| PyValueError::new_err(error.to_string()))
}

#[pyfunction]
fn misfit_topics(py: Python, parts: Vec<(Bound<PyAny>, Bound<PyAny>)>) -> PyResult<BTreeSet<u8>> {
    let notes = parts.iter().map(|(states, uses)| Ok((batches_of(states)?, batches_of(uses)?)));
    let notes: Vec<_> = notes.collect::<PyResult<_>>()?;
    Ok(py.detach(|| crate::seam_check::misfit_topics(&notes)))
}

#[pyfunction]
fn float_bytes<'py>(py: Python<'py>, table: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    let batches = batches_of(&table)?;
    let columns = batches.iter().map(|batch| batch.columns().first().filter(|one| one.null_count() == 0));
    let pieces = columns.map(|column| Some(column?.as_primitive_opt::<Float64Type>()?.values().inner()));
    let pieces: Vec<_> = pieces
        .collect::<Option<_>>()
        .ok_or_else(|| PyValueError::new_err("the column must be of Float64, without nulls"))?;
    PyBytes::new_with_writer(py, pieces.iter().map(|piece| piece.len()).sum(), |bytes| {
        Ok(pieces.into_iter().try_for_each(|piece| bytes.write_all(piece))?)
    })
}

#[pyfunction]
fn return_freed_memory() {
    crate::memory::return_freed();
}

#[pyfunction]
fn first_packet(py: Python, path: PathBuf) -> PyResult<Option<(i64, bool)>> {
    Ok(py.detach(|| survey::first_packet(&path))?)
}

#[pyfunction]
fn boundary_after(py: Python, path: PathBuf, offset: u64) -> PyResult<Option<(u64, i64)>> {
    Ok(py.detach(|| survey::boundary_after(&path, offset))?)
}

#[pyfunction]
fn empty_tables() -> Vec<(&'static str, Rows)> {
    Tables::default().take(true).into_iter().map(|(name, rows)| (name, Rows(rows))).collect()
}

#[pyfunction]
fn code_names() -> BTreeMap<&'static str, &'static [&'static str]> {
    BTreeMap::from([
        ("outcome", Outcome::NAMES),
        ("transport", Transport::NAMES),
        ("linked_by", LinkedBy::NAMES),
        ("fault", Fault::NAMES),
        ("binding", Binding::NAMES),
        ("ending", Ending::NAMES),
        ("unread", Unread::NAMES),
        ("topic", Topic::NAMES),
    ])
}

#[pymodule]
mod _engine {
    #[pymodule_export]
    use super::{
        Pass, Rows, TableFile, boundary_after, code_names, empty_tables, extract_packets, first_packet,
        float_bytes, key_log_of, misfit_topics, partition, return_freed_memory,
    };
}
