//! However the bytes are cut, the messages are the same; whatever the bytes are, nothing panics.

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use sipcap_engine::decode::Options;
use sipcap_engine::pipeline::run_in_memory;

const RAW_IP: u32 = 101;
const LINKS: [u32; 10] = [0, 1, 9, 51, RAW_IP, 104, 113, 239, 252, 276];

fn pcap(link: u32, packets: &[Vec<u8>]) -> Vec<u8> {
    let mut file: Vec<u8> =
        [0xa1b2_c3d4, 0x0004_0002, 0, 0, 65_535, link].iter().flat_map(|n| n.to_le_bytes()).collect();
    for (micros, packet) in (0..).zip(packets) {
        let length = packet.len() as u32;
        file.extend([1_700_000_000, micros, length, length].iter().flat_map(|n| n.to_le_bytes()));
        file.extend(packet);
    }
    file
}

fn ipv4(protocol: u8, id: u16, fragment: u16, payload: &[u8]) -> Vec<u8> {
    let words = [
        0x4500,
        20 + payload.len() as u16,
        id,
        fragment,
        0x4000 | u16::from(protocol),
        0,
        0xc000,
        0x0201,
        0xc000,
        0x0202,
    ];
    words.iter().flat_map(|word| word.to_be_bytes()).chain(payload.iter().copied()).collect()
}

fn ipv6_fragment(offset: usize, more: bool, payload: &[u8]) -> Vec<u8> {
    let length = (8 + payload.len() as u16).to_be_bytes();
    let place = (offset as u16 | u16::from(more)).to_be_bytes();
    [&[0x60, 0, 0, 0][..], &length, &[44, 64], &[1; 16], &[2; 16], &[17, 0], &place, &[0, 0, 0, 7], payload]
        .concat()
}

fn udp(ports: [u16; 2], payload: &[u8]) -> Vec<u8> {
    let words = [ports[0], ports[1], 8 + payload.len() as u16, 0];
    words.iter().flat_map(|word| word.to_be_bytes()).chain(payload.iter().copied()).collect()
}

fn tcp(sequence: u32, flags: u8, payload: &[u8]) -> Vec<u8> {
    let header = [
        &[0x9c, 0x40, 0x13, 0xc4][..],
        &sequence.to_be_bytes(),
        &[0, 0, 0, 0, 0x50, flags, 0xff, 0xff, 0, 0, 0, 0],
    ];
    ipv4(6, 0, 0, &[&header.concat(), payload].concat())
}

fn message(cseq: u32, is_request: bool, body: &[u8]) -> Vec<u8> {
    let start = if is_request { "INVITE sip:b@example.com SIP/2.0" } else { "SIP/2.0 200 OK" };
    let head = format!(
        "{start}\r\nVia: SIP/2.0/TCP a;branch=z9hG4bK{cseq}\r\nFrom: <sip:a@a>;tag=1\r\nTo: <sip:b@b>\r\n\
         Call-ID: c\r\nCSeq: {cseq} INVITE\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    [head.as_bytes(), body].concat()
}

fn masked_frame(payload: &[u8]) -> Vec<u8> {
    let mask = [0x37, 0xfa, 0x21, 0x3d];
    let masked: Vec<u8> = payload.iter().zip(mask.iter().cycle()).map(|(byte, key)| byte ^ key).collect();
    [&[0x82, 0x80 | 126][..], &(payload.len() as u16).to_be_bytes(), &mask, &masked].concat()
}

/// The CSeq of each message found, and how many were malformed.
fn found(packets: &[Vec<u8>]) -> (Vec<u32>, u64) {
    let options = Options { keep_messages: true, ..Options::default() };
    let (tables, totals) = run_in_memory(pcap(RAW_IP, packets), &options).unwrap();
    let (_, messages) = tables.iter().find(|(name, _)| *name == "messages").unwrap();
    (messages["cseq"].as_primitive::<UInt32Type>().values().to_vec(), totals.output.messages.malformed)
}

/// Ranges that cover `0..length`, and some that repeat or overlap them, in an order drawn from `keys`.
fn pieces(length: usize, cuts: &[Index], repeats: &[(Index, Index)], keys: &[u8]) -> Vec<(usize, usize)> {
    let mut edges: Vec<usize> = cuts.iter().map(|cut| cut.index(length)).chain([0, length]).collect();
    edges.sort_unstable();
    edges.dedup();
    let again =
        repeats.iter().map(|(a, b)| (*a.get(&edges), *b.get(&edges))).filter(|(start, end)| start < end);
    let all = edges.windows(2).map(|pair| (pair[0], pair[1])).chain(again);
    let mut keyed: Vec<_> =
        all.enumerate().map(|(index, piece)| (keys.get(index).copied().unwrap_or(u8::MAX), piece)).collect();
    keyed.sort_by_key(|(key, _)| *key);
    keyed.into_iter().map(|(_, piece)| piece).collect()
}

/// Bytes that get past the first checks of each parser more often than noise would.
fn plausible() -> impl Strategy<Value = Vec<u8>> {
    let sdp = b"v=0\r\nc=IN IP4 192.0.2.2\r\nm=audio 4000 RTP/AVP 96\r\na=rtpmap:96 opus/48000\r\n";
    let start = prop_oneof![
        Just(Vec::new()),
        any::<bool>().prop_map(|is_request| message(1, is_request, sdp)),
        any::<u8>().prop_map(|sequence| vec![0x80, 96, 0, sequence, 0, 0, 0, 0, 0, 0, 0, 1]),
        Just(vec![0x81, 200, 0, 12]),
        Just(b"HEP3\0\x20".to_vec()),
    ];
    (start, vec(any::<u8>(), 0..60), vec((any::<Index>(), any::<u8>()), 0..3)).prop_map(
        |(mut bytes, tail, changes)| {
            bytes.extend(tail);
            bytes.push(0);
            changes.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
            bytes
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(3261), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_cutting_of_a_tcp_stream_gives_the_same_messages(
        messages in vec((any::<bool>(), vec(any::<u8>(), 0..200), 0..3usize), 1..6),
        in_websocket: bool,
        first: u32,
        cuts in vec(any::<Index>(), 0..120),
        repeats in vec(any::<(Index, Index)>(), 0..5),
        keys in vec(any::<u8>(), 0..120),
    ) {
        let mut stream = Vec::new();
        for (cseq, (is_request, body, keep_alives)) in (0..).zip(&messages) {
            let text = message(cseq, *is_request, body);
            stream.extend(if in_websocket { masked_frame(&text) } else { [b"\r\n".repeat(*keep_alives), text].concat() });
        }
        let segments = pieces(stream.len(), &cuts, &repeats, &keys).into_iter();
        let segments = segments.map(|(start, end)| tcp(first.wrapping_add(start as u32), 0x18, &stream[start..end]));
        let packets: Vec<_> = [tcp(first.wrapping_sub(1), 0x02, &[])].into_iter().chain(segments).collect();
        prop_assert_eq!(found(&packets), ((0..messages.len() as u32).collect(), 0));
    }

    #[test]
    fn joining_a_tcp_stream_anywhere_loses_only_the_first_message(join: Index, is_request: bool, cuts in vec(any::<Index>(), 0..40)) {
        let first = message(0, is_request, b"v=0\r\ns=-");
        let stream = [&first[1 + join.index(first.len() - 1)..], &message(1, true, b"x"), &message(2, false, b"")].concat();
        let segments = pieces(stream.len(), &cuts, &[], &[]).into_iter();
        let packets: Vec<_> = segments.map(|(start, end)| tcp(start as u32, 0x18, &stream[start..end])).collect();
        prop_assert_eq!(found(&packets), (vec![1, 2], 0));
    }

    #[test]
    fn any_fragmenting_of_a_datagram_gives_the_same_message(
        body in vec(any::<u8>(), 0..3000),
        version_6: bool,
        cuts in vec(any::<Index>(), 1..12),
        keys in vec(any::<u8>(), 0..12),
    ) {
        let datagram = udp([5060, 5060], &message(9, true, &body));
        let fragments = pieces(datagram.len().div_ceil(8), &cuts, &[], &keys).into_iter().map(|(start, end)| {
            let (part, more) = (&datagram[start * 8..datagram.len().min(end * 8)], end * 8 < datagram.len());
            if version_6 { ipv6_fragment(start * 8, more, part) } else { ipv4(17, 7, start as u16 | u16::from(more) << 13, part) }
        });
        prop_assert_eq!(found(&fragments.collect::<Vec<_>>()), (vec![9], 0));
    }

    #[test]
    fn no_payload_makes_a_parser_panic(payloads in vec((plausible(), 0..8usize), 1..20)) {
        let mut sequence = 0;
        let packets: Vec<_> = payloads.iter().map(|(payload, way)| match way {
            0 => {
                sequence += payload.len() as u32;
                tcp(sequence - payload.len() as u32, 0x18, payload)
            }
            1..=3 => ipv4([47, 50, 132][way - 1], 0, 0, payload),
            _ => ipv4(17, 0, 0, &udp([5060, [4000, 2152, 4789, 6081][way - 4]], payload)),
        }).collect();
        let (_, totals) = run_in_memory(pcap(RAW_IP, &packets), &Options::default()).unwrap();
        prop_assert_eq!(totals.packets.packets, packets.len() as u64);
    }

    #[test]
    fn no_damage_to_a_file_makes_a_parser_panic(link: Index, frames in vec(plausible(), 1..6), at: Index, byte: u8, keep: Index) {
        let mut file = pcap(*link.get(&LINKS), &frames);
        *at.get_mut(&mut file) = byte;
        file.truncate(1 + keep.index(file.len()));
        match run_in_memory(file.clone(), &Options::default()) {
            Ok((_, totals)) => prop_assert!(totals.packets.packets <= file.len() as u64 / 16),
            Err(error) => prop_assert!(error.to_string().starts_with("memory: ")),
        }
    }
}
