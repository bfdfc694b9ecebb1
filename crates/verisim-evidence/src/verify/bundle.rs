//! Verifies a bundle with nothing but a public key.

use std::io::{BufRead, BufReader, Read};
use std::mem;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;

use super::chain::{Chain, Claim};
use super::parallel::{Feed, map_in_order};
use super::{Progress, Report, Verifier};
use crate::envelope::{Envelope, JSON_BYTES_MAX};
use crate::{Checkpoint, Error, Event, Problem, PublicKey};

enum Line {
    /// The statement too, if events are wanted.
    Event(Box<Claim>, Vec<u8>),
    Checkpoint(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CheckpointLine {
    checkpoint: String,
}

/// The lines read so far.
struct Walk<'a> {
    events: Option<&'a mut Vec<Event>>,
    trusted: PublicKey,
    kept: Vec<Checkpoint>,
    /// Begun by the first line, which names the log and its first key.
    chain: Option<Chain>,
    last: Option<Checkpoint>,
}

pub(super) fn verify(
    verifier: &mut Verifier<'_>,
    bundle: impl BufRead,
    key: &PublicKey,
    events: Option<&mut Vec<Event>>,
) -> Result<Report, Error> {
    let wants_events = events.is_some();
    let mut walk = Walk {
        events,
        trusted: *key,
        kept: mem::take(&mut verifier.kept),
        chain: None,
        last: None,
    };
    let mut bytes = 0;
    map_in_order(
        verifier.thread_count(),
        |feed| read_lines(bundle, feed),
        |line| check_line(line, wants_events),
        |lines, length| {
            lines.into_iter().try_for_each(|line| walk.step(line))?;
            bytes += length as u64;
            verifier.report_progress(Progress {
                events: walk.size(),
                events_total: None,
                bytes,
            });
            Ok(())
        },
    )?;
    let last = walk.last.take().ok_or(Problem::NoCheckpoint.overall())?;
    let chain = walk
        .chain
        .unwrap_or_else(|| Chain::new(last.origin(), *key, *key, walk.kept));
    chain.finish_at(&last)
}

impl Walk<'_> {
    fn step(&mut self, line: Result<Line, Problem>) -> Result<(), Error> {
        if self.last.is_some() {
            return Err(Problem::Unattested.at(self.size()));
        }
        match line.map_err(|problem| problem.at(self.size()))? {
            Line::Checkpoint(note) => self.last = Some(Checkpoint::embedded(&note)?),
            Line::Event(claim, statement) => {
                let index = self.size();
                let begin = || {
                    Chain::new(
                        claim.origin(),
                        claim.key(),
                        self.trusted,
                        mem::take(&mut self.kept),
                    )
                };
                self.chain.get_or_insert_with(begin).extend(&claim)?;
                if let Some(events) = &mut self.events {
                    events.push(
                        Event::parse(statement)
                            .map_err(|cause| Problem::malformed(cause).at(index))?,
                    );
                }
            }
        }
        Ok(())
    }

    fn size(&self) -> u64 {
        self.chain.as_ref().map_or(0, Chain::size)
    }
}

fn read_lines<O>(bundle: impl BufRead, feed: &mut Feed<'_, Vec<u8>, O>) -> Result<(), Error> {
    // UTF-8 passes as it is, so that damage to it is reported with its event.
    let decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bundle);
    let mut bundle = BufReader::with_capacity(64 << 10, decoded);
    loop {
        let mut line = Vec::new();
        let read = bundle
            .by_ref()
            .take(JSON_BYTES_MAX as u64 + 1)
            .read_until(b'\n', &mut line);
        let length = read.map_err(|cause| Error::input("bundle", cause))?;
        if length == 0 {
            return Ok(());
        }
        if !line.trim_ascii_start().is_empty() {
            feed.push(line, length)?;
        }
    }
}

fn check_line(line: Vec<u8>, wants_event: bool) -> Result<Line, Problem> {
    if line.len() > JSON_BYTES_MAX {
        return Err(Problem::malformed("its line is longer than any event"));
    }
    let json = str::from_utf8(&line).map_err(Problem::malformed)?;
    let signed = match serde_json::from_str::<Envelope<'_>>(json) {
        Ok(envelope) => envelope.decode()?,
        Err(cause) => {
            let last = serde_json::from_str::<CheckpointLine>(json)
                .map_err(|_| Problem::malformed(cause))?;
            return Ok(Line::Checkpoint(last.checkpoint));
        }
    };
    drop(line);
    let payload = signed.message.payload();
    let claim = Claim::new(&signed.verify()?.predicate, payload);
    Ok(Line::Event(
        claim.into(),
        if wants_event {
            payload.into()
        } else {
            Vec::new()
        },
    ))
}
