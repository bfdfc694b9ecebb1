//! A network step: a row for what the action names and, for a flow, a row for each host.
//!
//! The edges are the links. Whether a route exists is for the rounds of messages to find.

use verisim_world::Error;
use verisim_world::network::{Action, Block, Edit, Fact, Flow, Network, Reply, State};

use crate::{Encoding, Features, Scene, Shape};

const REPLIES: [Reply; 6] = [
    Reply::Done,
    Reply::Unreachable,
    Reply::Filtered,
    Reply::Refused,
    Reply::NotConnected,
    Reply::NoData,
];
const VERBS: u32 = 11;
const SUBJECT_FEATURES: u32 = 7;

impl Encoding for Network {
    type Reply = Reply;
    type Edit = Edit;

    const NAME: &'static str = "network-1";
    const SHAPE: Shape = Shape {
        features: 21,
        hidden: 32,
        heads: 10,
        rounds: 8,
    };

    fn encode(state: &State, action: &Action, scene: &mut Scene<Self>) -> Result<(), Error> {
        state.check(action)?;
        let verb = Features::default().one_of(verb(*action), VERBS);
        let label = match *action {
            Action::Send(_, label) | Action::Fetch(_, label) => Some(label),
            _ => None,
        };
        match action.subject() {
            Some(Fact::Flow(flow)) => {
                let holders =
                    [flow.client, flow.server].map(|host| Some(Fact::Holds(host, label?)));
                flow_row(state, verb, flow, holders, scene)?;
                scene.replies(REPLIES.map(Some));
                host_rows(state, flow, scene)
            }
            Some(fact) => {
                scene.group(verb.flags([true, state.has(fact)]))?;
                scene.replies(REPLIES.map(Some));
                scene.edits(toggle(state, fact));
                Ok(())
            }
            // An action that names nothing may concern every flow.
            None => {
                scene.group(verb.flags([true]))?;
                scene.replies(REPLIES.map(Some));
                state.flows().try_for_each(|flow| {
                    flow_row(state, verb, flow, [None; 2], scene)?;
                    host_rows(state, flow, scene)
                })
            }
        }
    }
}

fn flow_row(
    state: &State,
    verb: Features,
    flow: Flow,
    holders: [Option<Fact>; 2],
    scene: &mut Scene<Network>,
) -> Result<(), Error> {
    let Flow {
        client,
        server,
        port,
    } = flow;
    let blocks = [Some(port), None].map(|port| {
        state.has(Fact::Block(Block {
            client,
            server,
            port,
        }))
    });
    let features = verb
        .flags([
            true,
            state.has(Fact::Flow(flow)),
            state.has(Fact::Service(server, port)),
        ])
        .flags(blocks)
        .flags(holders.map(|holds| holds.is_some_and(|fact| state.has(fact))));
    scene.group(features)?;
    let copies = holders.map(|holds| holds.filter(|&fact| !state.has(fact)).map(Edit::Add));
    scene.edits(toggle(state, Fact::Flow(flow)).into_iter().chain(copies));
    Ok(())
}

fn host_rows(state: &State, flow: Flow, scene: &mut Scene<Network>) -> Result<(), Error> {
    // The verb is left out, so that every verb shares what is learned about routes.
    let mut first = 0;
    for host in 0..state.hosts() as u16 {
        let ends = [host == flow.client, host == flow.server];
        let features = Features::default()
            .skip(VERBS + SUBJECT_FEATURES)
            .flags([true])
            .flags(ends);
        let row = if ends.contains(&true) {
            scene.row(features)?
        } else {
            scene.silent_row(features)?
        };
        first = row - u32::from(host);
    }
    state
        .links()
        .try_for_each(|(a, b)| scene.join(first + u32::from(a), first + u32::from(b)))
}

/// The one edit of `fact` that would change something.
fn toggle(state: &State, fact: Fact) -> [Option<Edit>; 2] {
    if state.has(fact) {
        [None, Some(Edit::Remove(fact))]
    } else {
        [Some(Edit::Add(fact)), None]
    }
}

fn verb(action: Action) -> usize {
    match action {
        Action::LinkUp(..) => 0,
        Action::LinkDown(..) => 1,
        Action::ServiceUp(..) => 2,
        Action::ServiceDown(..) => 3,
        Action::Deny(_) => 4,
        Action::Allow(_) => 5,
        Action::Connect(_) => 6,
        Action::Close(_) => 7,
        Action::Send(..) => 8,
        Action::Fetch(..) => 9,
        Action::Advance => 10,
    }
}
