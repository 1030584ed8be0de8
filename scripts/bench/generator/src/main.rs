//! Writes a capture of a steady SIP load test and prints its true counts as JSON,
//! under the names that they have in sipcap's summary.

mod load;
mod sip;
mod wire;

use std::process::ExitCode;

use load::Plan;

const USAGE: &str =
    "usage: bench-generator FILE --calls N --rate PER_S --hold SECONDS [--media] [--tcp | --overload]";

fn parse(mut args: impl Iterator<Item = String>) -> Option<(String, Plan)> {
    let path = args.next().filter(|path| !path.starts_with('-'))?;
    let mut plan = Plan::default();
    while let Some(option) = args.next() {
        match option.as_str() {
            "--calls" => plan.calls = args.next()?.parse().ok()?,
            "--rate" => plan.rate = args.next()?.parse().ok()?,
            "--hold" => plan.hold_s = args.next()?.parse().ok()?,
            "--media" => plan.media = true,
            "--tcp" => plan.tcp = true,
            "--overload" => plan.overload = true,
            _ => return None,
        }
    }
    // Requests are never resent over TCP (RFC 3261 section 17.1.1.2).
    let valid = plan.calls > 0 && plan.rate > 0 && plan.hold_s > 0 && !(plan.tcp && plan.overload);
    valid.then_some((path, plan))
}

fn main() -> ExitCode {
    let Some((path, plan)) = parse(std::env::args().skip(1)) else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    match wire::Capture::create(&path).and_then(|capture| load::run(&plan, capture)) {
        Ok(counts) => {
            let fields: Vec<_> = counts
                .iter()
                .map(|(name, n)| format!("\"{name}\": {n}"))
                .collect();
            println!("{{{}}}", fields.join(", "));
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{path}: {error}");
            ExitCode::FAILURE
        }
    }
}
