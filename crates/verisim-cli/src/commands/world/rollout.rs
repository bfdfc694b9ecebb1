//! `verisim world rollout`

use std::io::{self, ErrorKind, Write};

use clap::Args;
use verisim_runtime::simulation::lab::{self, Backend, Mix, Scenario};

use super::Episodes;
use crate::error::Result;
use crate::exit;

/// Print seeded episodes as JSON Lines: a state, an action and what it did on each line
#[derive(Debug, Args)]
pub(super) struct Rollout {
    #[command(flatten)]
    episodes: Episodes,
    /// Actions in an episode
    #[arg(long, value_name = "COUNT", default_value_t = 48)]
    steps: u32,
    /// Which actions to draw: broad, direct or indirect
    #[arg(long, default_value = "broad")]
    mix: Mix,
    /// Ask the kernel, its network namespaces or etcd in place of the simulator
    #[arg(long)]
    real: bool,
}

impl Rollout {
    pub(super) fn run(&self) -> Result<u8> {
        let Episodes {
            world,
            episodes,
            seed,
            scale,
        } = self.episodes;
        let mut scenario = Scenario::new(world).mix(self.mix).scale(scale);
        if self.real {
            scenario = scenario.backend(Backend::Real);
        }

        let mut output = io::stdout().lock();
        for line in lab::Rollout::new(scenario, seed, episodes, self.steps)? {
            // One write for each line, so that a signal leaves only whole ones in a file.
            let line = line? + "\n";
            match output.write_all(line.as_bytes()) {
                Ok(()) => {}
                // The reader has all that it wants, as with `| head`.
                Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
                Err(error) => {
                    return Err(format!("cannot write the data: {error}; send it elsewhere").into());
                }
            }
        }
        Ok(exit::SUCCESS)
    }
}
