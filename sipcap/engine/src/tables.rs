//! The rows that the engine hands over, as Arrow batches. Times are nanoseconds since 1970; hosts and
//! methods are indexes into lists that come at the end. Saved results hold these tables, so a change to a
//! column needs a migration in `sipcap/_facts/migration.py`.

use crate::columns::tables;

tables! {
    Tables;

    /// A call attempt, as on its caller's hop.
    calls: Calls of CallRow<'a> {
        /// Numbers attempts of all kinds together, in the order met.
        key: u32,
        call_id: &'a str,
        start: i64,
        frame: u64,
        caller: &'a str,
        callee: &'a str,
        src: u32,
        src_port: u16,
        dst: u32,
        dst_port: u16,
        transport: u8,
        outcome: u8,
        final_status: Option<u16>,
        first_response_ms: Option<f64>,
        srd_ms: Option<f64>,
        srd_status: Option<u16>,
        final_ms: Option<f64>,
        /// To the ICMP error or the end of its connection, where no final response came.
        unreachable_ms: Option<f32>,
        /// From challenges and redirects to the caller's next try.
        caller_ms: f32,
        sdt_s: Option<f64>,
        sdd_ms: Option<f64>,
        bye_status: Option<u16>,
        bye_timed_out: bool,
        /// The BYE could not be delivered, or its challenge was never answered.
        bye_abandoned: bool,
        hung_up: bool,
        /// Its ACK was seen, and no final response.
        final_response_missed: bool,
        late_answer: bool,
        challenged: bool,
        invites: u16,
        retransmissions: u32,
        /// Those sent after the response had passed the capture point.
        needless_retransmissions: u32,
        first_retransmission: Option<i64>,
        first_retransmission_frame: Option<u64>,
        timeouts: u16,
        legs: u16,
        /// Both sides agreed on two-way audio.
        expects_audio: bool,
        /// The stretches of the media path, and on how many audio was seen each way.
        audio_hops: u8,
        forward_hops: u8,
        backward_hops: u8,
        /// For how long the caller sent on after the far end's audio had stopped.
        far_silence_s: Option<f32>,
        /// The REGISTER just before it, by Call-ID or user.
        register_key: Option<u32>,
        register_start: Option<i64>,
        register_pause_ms: Option<f32>,
        register_shares_call_id: bool,
        register_retransmissions: u16,
        rrd_ms: Option<f64>,
    }

    /// One hop of a call, and what its receiver did with it.
    legs: Legs of LegRow<'a> {
        key: u32,
        /// Hops before this one.
        depth: u8,
        call_id: &'a str,
        /// Null where it is `call_id`.
        parent_call_id: Option<&'a str>,
        start: i64,
        frame: u64,
        src: u32,
        src_port: u16,
        dst: u32,
        dst_port: u16,
        transport: u8,
        linked_by: Option<u8>,
        final_status: Option<u16>,
        retransmissions: u32,
        forwarded: bool,
        /// The request delay, split into the receiver's own time and its wait for the next hop.
        inside_ms: Option<f64>,
        beyond_ms: Option<f32>,
        /// The next hop made the refusal.
        refusal_relayed: bool,
        /// The next hop refused, or stayed silent.
        failed_beyond: bool,
        /// The status of a response that the receiver got and never passed on; 0 for the request itself.
        swallowed: Option<u16>,
        swallowed_frame: Option<u64>,
        /// The receiver failed or was silent, and the sender then tried another.
        retried_elsewhere: bool,
        /// What the receiver itself did to the call after the answer.
        fault: Option<u8>,
        fault_time: Option<i64>,
        /// The receiver's own part of the time that the BYE took to be answered.
        bye_inside_ms: Option<f32>,
        /// The receiver passed the BYE on at once, and the next hop refused it or stayed silent.
        bye_failed_beyond: bool,
    }

    /// As `legs`, for registrations and other requests. Those that took one hop only have no rows here.
    request_legs: RequestLegs of RequestLegRow {
        key: u32,
        depth: u8,
        start: i64,
        src: u32,
        dst: u32,
        dst_port: u16,
        transport: u8,
        forwarded: bool,
        inside_ms: Option<f64>,
        beyond_ms: Option<f32>,
        failed_beyond: bool,
        retried_elsewhere: bool,
    }

    /// A TCP connection, to any port, that the server refused, ignored, or closed before it carried anything.
    failed_connections: FailedConnections of FailedConnectionRow {
        start: i64,
        frame: u64,
        src: u32,
        src_port: u16,
        dst: u32,
        dst_port: u16,
        outcome: u8,
    }

    /// A TCP connection, to any port, whose SYN was seen or that carries TLS. Delays are from `start`.
    connections: Connections of ConnectionRow<'a> {
        start: i64,
        frame: u64,
        src: u32,
        src_port: u16,
        dst: u32,
        dst_port: u16,
        /// Its SYN is in the capture.
        opened: bool,
        tcp_ms: Option<f64>,
        ending: u8,
        ended_ms: Option<f64>,
        tls: bool,
        /// A part of the client's random, which is sent in the clear.
        session: Option<u64>,
        version: Option<u16>,
        suite: Option<&'a str>,
        resumed: Option<bool>,
        /// To the ClientHello, and to the last Finished.
        hello_ms: Option<f64>,
        ready_ms: Option<f64>,
        /// The part of the handshake that was spent waiting for the server.
        server_ms: Option<f64>,
        /// The handshake got no further than a message from the client.
        awaits_server: bool,
        /// At least in part. `unread` says why any of it was not.
        decrypted: bool,
        unread: Option<u8>,
        /// Records and holes from the client that were not read, and were long enough to be SIP.
        unread_requests: u32,
        /// To the first such record, a client's certificate aside.
        unread_request_ms: Option<f64>,
    }

    /// An attempt that is neither a call nor a registration, as on its sender's hop.
    requests: Requests of RequestRow<'a> {
        key: u32,
        call_id: &'a str,
        method: u16,
        sender: &'a str,
        recipient: &'a str,
        start: i64,
        frame: u64,
        src: u32,
        src_port: u16,
        dst: u32,
        dst_port: u16,
        transport: u8,
        challenged: bool,
        outcome: u8,
        final_status: Option<u16>,
        first_response_ms: Option<f64>,
        final_ms: Option<f64>,
        unreachable_ms: Option<f32>,
        caller_ms: f32,
        retransmissions: u32,
        needless_retransmissions: u32,
        first_retransmission: Option<i64>,
        first_retransmission_frame: Option<u64>,
    }

    /// A header that the user asked for, from each try of an attempt's first hop.
    headers: Headers of HeaderRow<'a> {
        key: u32,
        frame: u64,
        /// Its place among the names that were given.
        header: u8,
        value: &'a str,
    }

    /// A transaction whose response is in the capture and whose request is not.
    missed_requests: MissedRequests of MissedRequestRow {
        time: i64,
        /// Where the response came from.
        server: u32,
    }

    registrations: Registrations of RegistrationRow<'a> {
        key: u32,
        call_id: &'a str,
        aor: &'a str,
        /// Digests: of Call-ID and address of record, and of the user.
        client: u64,
        user: u64,
        start: i64,
        frame: u64,
        src: u32,
        src_port: u16,
        dst: u32,
        dst_port: u16,
        transport: u8,
        binding: u8,
        challenged: bool,
        outcome: u8,
        final_status: Option<u16>,
        first_response_ms: Option<f64>,
        final_ms: Option<f64>,
        unreachable_ms: Option<f32>,
        caller_ms: f32,
        retransmissions: u32,
        needless_retransmissions: u32,
        first_retransmission: Option<i64>,
        first_retransmission_frame: Option<u64>,
        opened_call: bool,
    }

    transactions: Transactions of TransactionRow<'a> {
        key: Option<u32>,
        /// Null where it is that of the attempt with this key.
        call_id: Option<&'a str>,
        method: u16,
        cseq: u32,
        src: u32,
        src_port: u16,
        dst: u32,
        dst_port: u16,
        transport: u8,
        start: i64,
        frame: u64,
        first_response_ms: Option<f64>,
        final_response_ms: Option<f64>,
        final_frame: Option<u64>,
        final_status: Option<u16>,
        retransmissions: u32,
        response_retransmissions: u32,
        timed_out: bool,
    }

    messages: Messages of MessageRow<'a> {
        key: Option<u32>,
        time: i64,
        first_frame: u64,
        frame: u64,
        src: u32,
        src_port: u16,
        dst: u32,
        dst_port: u16,
        transport: u8,
        call_id: &'a str,
        method: u16,
        status: Option<u16>,
        reason: Option<&'a str>,
        cseq: u32,
        retransmission: bool,
    }

    streams: Streams of StreamRow<'a> {
        stream: u32,
        /// The stream that a relay made this one from.
        upstream: Option<u32>,
        key: Option<u32>,
        call_id: Option<&'a str>,
        /// From the caller toward the callee.
        forward: Option<bool>,
        start: i64,
        end: i64,
        frame: u64,
        last_frame: u64,
        src: u32,
        src_port: u16,
        dst: u32,
        dst_port: u16,
        ssrc: u32,
        payload_type: u8,
        codec: Option<&'a str>,
        clock_hz: Option<u32>,
        packets: u32,
        lost: i64,
        duplicates: u32,
        reordered: u32,
        restarts: u32,
        dtmf_events: u32,
        mean_jitter_ms: Option<f64>,
        max_jitter_ms: Option<f64>,
        max_delta_ms: Option<f64>,
        max_gap_ms: Option<f64>,
        transit_ms: Option<f64>,
        rtcp_lost: Option<i32>,
        rtcp_jitter_ms: Option<f64>,
        rtcp_rtt_ms: Option<f64>,
    }

    /// A second of a stream. Steps are known only afterwards, and streams cross them.
    stream_seconds: StreamSeconds of StreamSecondRow {
        stream: u32,
        second: u32,
        packets: u32,
        lost: i32,
        max_delta_ms: Option<f32>,
        jitter_ms: Option<f32>,
        transit_ms: Option<f32>,
    }
}
