//! tcpdump's filter language, compiled and run by the system's libpcap, which is loaded only when needed.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};

use libloading::Library;

use super::Packet;
use crate::error::Error;
use crate::net::link;

const LIBRARIES: [&str; 5] = ["libpcap.so.1", "libpcap.so.0.8", "libpcap.so", "libpcap.A.dylib", "wpcap.dll"];
const SNAP_LENGTH: c_int = 262_144;
/// What tcpdump gives when it reads a file.
const NETMASK: c_uint = 0;
const RAW_IP: u32 = 101;

#[repr(C)]
struct Program {
    length: c_uint,
    instructions: *mut c_void,
}

type OpenDead = unsafe extern "C" fn(c_int, c_int) -> *mut c_void;
type Compile = unsafe extern "C" fn(*mut c_void, *mut Program, *const c_char, c_int, c_uint) -> c_int;
type LastError = unsafe extern "C" fn(*mut c_void) -> *const c_char;
type Close = unsafe extern "C" fn(*mut c_void);
type Run = unsafe extern "C" fn(*const c_void, *const u8, c_uint, c_uint) -> c_uint;
type Free = unsafe extern "C" fn(*mut Program);

pub struct Filter {
    expression: CString,
    /// One for each link type met.
    programs: Vec<(u32, Program)>,
    run: Run,
    free: Free,
    library: Library,
}

impl Filter {
    pub fn new(expression: &str) -> Result<Self, Error> {
        // SAFETY: loading libpcap runs nothing but its own initialisers.
        let library =
            LIBRARIES.iter().find_map(|name| unsafe { Library::new(*name) }.ok()).ok_or_else(|| {
                Error::new(
                    "--filter needs libpcap. Install it (Debian: apt install libpcap0.8; Windows: Npcap).",
                )
            })?;
        Ok(Self {
            expression: CString::new(expression)
                .map_err(|_| Error::new("--filter holds a NUL character."))?,
            programs: Vec::new(),
            run: function(&library, "bpf_filter")?,
            free: function(&library, "pcap_freecode")?,
            library,
        })
    }

    pub fn accepts(&mut self, packet: &Packet) -> Result<bool, Error> {
        let packet = match packet.link {
            // libpcap would take a loopback header for this host's, and it has no filters for NFLOG.
            0 | 108 | link::NFLOG => {
                let data = link::open(packet.link, packet.data).map_or(&[][..], |(_, ip)| ip);
                Packet { link: RAW_IP, data, ..*packet }
            }
            // These are skipped anyway, and counted as such.
            other if !link::is_known(other) => return Ok(true),
            _ => *packet,
        };
        let known = self.programs.iter().position(|(link, _)| *link == packet.link);
        if known.is_none() {
            self.programs.push((packet.link, self.compile(packet.link)?));
        }
        let (_, program) = &self.programs[known.unwrap_or(self.programs.len() - 1)];
        let (data, length) = (packet.data.as_ptr(), packet.data.len() as c_uint);
        // SAFETY: the program came from pcap_compile, and reads no more than `length` bytes of `data`.
        Ok(unsafe { (self.run)(program.instructions, data, packet.wire_length, length) } != 0)
    }

    fn compile(&self, link: u32) -> Result<Program, Error> {
        let open: OpenDead = function(&self.library, "pcap_open_dead")?;
        let compile: Compile = function(&self.library, "pcap_compile")?;
        let last_error: LastError = function(&self.library, "pcap_geterr")?;
        let close: Close = function(&self.library, "pcap_close")?;
        let dlt = if link == RAW_IP { 12 } else { link as c_int }; // LINKTYPE_RAW is DLT_RAW
        let mut program = Program { length: 0, instructions: std::ptr::null_mut() };
        // SAFETY: the handle is checked, used only here, and closed after its error text is copied.
        let failure = unsafe {
            let handle = open(dlt, SNAP_LENGTH);
            if handle.is_null() {
                return Err(Error::new("--filter: libpcap is out of memory."));
            }
            let failed = compile(handle, &mut program, self.expression.as_ptr(), 1, NETMASK) != 0;
            let failure = failed.then(|| CStr::from_ptr(last_error(handle)).to_string_lossy().into_owned());
            close(handle);
            failure
        };
        failure.map_or(Ok(program), |cause| {
            let expression = self.expression.to_string_lossy();
            Err(Error::new(format!(
                "--filter '{expression}': {cause}. See `man pcap-filter` for the language."
            )))
        })
    }
}

fn function<T: Copy>(library: &Library, name: &str) -> Result<T, Error> {
    // SAFETY: each caller gives the type that pcap.h declares, and the library outlives the pointer.
    let symbol = unsafe { library.get::<T>(name) };
    symbol.map(|found| *found).map_err(|_| Error::new(format!("--filter: this libpcap lacks {name}.")))
}

impl Drop for Filter {
    fn drop(&mut self) {
        for (_, program) in &mut self.programs {
            // SAFETY: each program came from pcap_compile and is freed once.
            unsafe { (self.free)(program) };
        }
    }
}
