//! The whole of `verisim exec -c true`, staged, judged and signed, beside bubblewrap running the same.

#![allow(clippy::print_stdout, clippy::expect_used)]

use anyhow::Result;
use criterion::Criterion;
use verisim_benches::{Bench, alternate, binary, time};

const ROUNDS: usize = 500;

fn main() -> Result<()> {
    let bench = Bench::new(&binary()?, 100)?;
    let commands = || {
        let mut peer = bench.program(
            "bwrap",
            &["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-all", "--bind"],
        );
        peer.args([bench.workspace(), bench.workspace()]).args(["bash", "-c", "true"]);
        [peer, bench.verisim(&["exec", "-c", "true"]), bench.verisim(&["--task", "t", "exec", "-c", "true"])]
    };
    let names = ["bubblewrap", "verisim", "verisim in a task"];

    let mut criterion = Criterion::default().configure_from_args();
    for (name, mut command) in names.into_iter().zip(commands()) {
        criterion.bench_function(name, |bencher| bencher.iter(|| time(&mut command).expect("it runs")));
    }
    criterion.final_summary();

    let times = alternate(commands(), ROUNDS)?;
    for (name, (median, mean)) in names.into_iter().zip(times) {
        println!(
            "{name}: median {median:.2} ms ({:.2}x), mean {mean:.2} ms ({:.2}x)",
            median / times[0].0,
            mean / times[0].1
        );
    }
    println!("peak memory: {:.1} MB", bench.measure(&["exec", "-c", "true"])?.1);
    Ok(())
}
