//! A finished connection as a row.

use crate::net::connections::Finished;
use crate::tables::{ConnectionRow, Tables};
use crate::time::millis;

pub fn write(connection: &Finished, tables: &mut Tables) {
    let Finished { path, start, frame, accepted, ended, handshake: [began, ready], opened, ending, .. } =
        *connection;
    let tls = connection.tls.unwrap_or_default();
    tables.connections.push(ConnectionRow {
        start,
        frame,
        src: path.src.host,
        src_port: path.src.port,
        dst: path.dst.host,
        dst_port: path.dst.port,
        opened,
        tcp_ms: accepted.map(millis),
        ending: ending as u8,
        ended_ms: ended.map(millis),
        tls: connection.tls.is_some(),
        session: tls.number,
        version: tls.version,
        suite: tls.suite_name().as_deref(),
        resumed: tls.resumed,
        hello_ms: began.map(millis),
        ready_ms: ready.map(millis),
        server_ms: ready.map(|_| millis(tls.server_wait)),
        awaits_server: tls.awaits_server && ready.is_none(),
        decrypted: tls.decrypted,
        unread: tls.unread.map(|reason| reason as u8),
        unread_requests: tls.unread_requests,
        unread_request_ms: tls.first_unread_request.map(|time| millis(time - start)),
    });
}
