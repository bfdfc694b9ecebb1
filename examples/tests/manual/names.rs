//! Uses each Rust item that the docs name in prose or tables, by its path in the facade, page by page.
//!
//! The compiler is the test: nothing here runs, and dropping an item or changing how it is called fails the
//! build. What a code block or a program in `examples/` shows is not repeated.

#![expect(dead_code, reason = "these functions are only compiled")]

use anyhow::Result;
use verisim_runtime::{Action, Builder, Workspace};

fn commands(workspace: &mut Workspace, builder: Builder, id: &str) -> Result<()> {
    use verisim_runtime::{FileAccess, Review};

    workspace.run(Action::edit("file", "old", "new"))?;
    workspace.permit(FileAccess::read("file"))?;
    workspace.history(1)?;
    workspace.history_of("file", 1)?;
    workspace.waiting()?;
    let record = workspace.find(id)?;
    workspace.compare(&record, |_| true)?.count();
    workspace.approve(id)?;
    workspace.approve_rest(id)?;
    workspace.approve_without(id, ["file"])?;
    workspace.discard(id)?;
    workspace.undo(id)?;
    workspace.undo_last()?;
    workspace.end()?;
    workspace.trust()?;
    workspace.gc()?;
    builder.on_hold(|_| Review::Approve).diagnose();
    Ok(())
}

fn network(workspace: &Workspace) -> Result<()> {
    workspace.grant(verisim_runtime::Grant::new("example.com"))?;
    workspace.grants()?;
    workspace.revoke("example.com")?;
    workspace.reopen()?;
    Ok(())
}

async fn embedding(workspace: &Workspace) -> Result<()> {
    let tool = &verisim_runtime::ToolDefinition::all()[0];
    workspace.answer(tool.name(), "{}", None).json();
    workspace.answer_async(tool.name(), "{}").await?;
    workspace.clone().run_async(Action::shell("ls")).await?;
    workspace.spawn(|workspace, _| workspace.gc()).await?;

    let call = workspace.start(
        Action::shell("cat")
            .terminal(24, 80)
            .env("A", "1")
            .in_directory("src"),
    )?;
    call.resize(30, 100);
    call.read_async().await;
    call.kill();
    let outcome = call.wait_async().await?;
    let _: Option<verisim_runtime::FileError> = outcome.file_error();
    workspace.run(Action::read_text("file").keep())?;
    workspace.wait_for_decision(outcome.id(), None, None)?;
    workspace.process_output(outcome.id(), 0)?;
    workspace.stop_processes(outcome.id())?;
    workspace.processes();
    workspace.fork()?.discard();
    Ok(())
}

fn plans(workspace: &Workspace) -> Result<()> {
    use verisim_runtime::plan::{Plan, PlanOptions, Planner, RemotePlanner};

    let plans = [Plan::new(["ls"])?];
    let options = PlanOptions::new();
    let planner: &mut dyn Planner = &mut RemotePlanner::openai("model");
    workspace.preview(&plans[0], &options)?;
    workspace.run_plan(&plans[0], &options)?;
    workspace.rank(&plans, |effects| effects.is_empty())?;
    workspace.choose(&plans, |effects| effects.is_empty(), &options)?;
    workspace.pursue("words", planner, &options)?;
    workspace.train()?;
    Ok(())
}

fn record(workspace: &Workspace, id: &str) -> Result<()> {
    workspace.init()?;
    workspace.init_from("words")?;
    workspace.try_goal()?;
    workspace.suggest_policy()?;
    workspace.record(verisim_runtime::Recording::new(Action::shell("agent")))?;
    workspace.verify()?;
    workspace.verify_against("main")?;
    workspace.is_current(&workspace.find(id)?)?;
    Ok(())
}

fn contracts(builder: Builder) -> Result<()> {
    use verisim_runtime::contracts::{ChangeKind, Context, Contract, Goal, Outcome, Work};

    struct Own;

    impl Contract for Own {
        fn name(&self) -> &str {
            "own"
        }

        fn judge(&self, _: &dyn Work, context: &Context) -> std::io::Result<Outcome> {
            let _ = context.check("make check");
            let deleted = context
                .changes()
                .filter(|change| change.kind() == ChangeKind::Deleted);
            let _ = Outcome::fail("deleted").with_paths(deleted.map(|change| change.path()));
            Ok(Outcome::pass("kept"))
        }
    }

    Goal::parse(b"")?.with(Own).text();
    builder.contract(Own).open()?;
    Ok(())
}

fn evidence(
    workspace: &Workspace,
    signer: impl verisim_runtime::evidence::Signer + Clone + 'static,
) -> Result<()> {
    use verisim_runtime::evidence::{Error, Log, Report, Verifier, redact, verify_event_proof};

    let log = Log::open_with_signer(&workspace.evidence_directory(), signer.clone())?;
    let key = log.public_key()?;
    let checkpoint = log.checkpoint()?;
    let mut bytes = Vec::new();
    log.sync()?;
    log.export(&mut bytes)?;
    log.prove_consistency(&checkpoint, &mut bytes)?;
    log.prove_event(0, &mut bytes)?;
    log.rotate_key()?;
    log.rotate_to(signer)?;

    let Report { keys: _, .. } = Verifier::new().checkpoint(checkpoint).verify_log(&log)?;
    Verifier::new().verify_bundle(bytes.as_slice(), &key)?;
    Verifier::new().read_bundle(bytes.as_slice(), &key)?;
    verify_event_proof(&bytes, &key)?;
    let _ = Error::is_bad_evidence;
    redact("text");

    workspace.scan()?;
    workspace.report()?;
    Ok(())
}

fn audit() -> Result<()> {
    use verisim_runtime::audit::{Audit, Report};

    let report: Report = Audit::new("hook").cases(600).seed(0).run()?;
    let _ = [report.missed(), report.wrongly_blocked()];
    Ok(())
}

fn etcd(
    guard: &mut verisim_runtime::etcd::Guard,
    pending: verisim_runtime::etcd::Pending<verisim_runtime::etcd::Change>,
) -> Result<()> {
    use verisim_runtime::etcd::Outcome;

    let attempt = guard.commit(pending.approve())?;
    let _ = matches!(
        guard.settle(attempt.id())?.outcome(),
        Outcome::Committed { .. }
            | Outcome::Conflict
            | Outcome::NotCommitted { .. }
            | Outcome::Unknown { .. }
    );
    guard.history(1)?;
    guard.undo(attempt.id())?;
    Ok(())
}

mod worlds {
    use anyhow::Result;
    use verisim_runtime::simulation::danger::{self, Grammar};
    use verisim_runtime::simulation::model::{
        Dataset, Encoding, Learned, Precedent, Processor, ShellModel, Training,
    };
    use verisim_runtime::simulation::oracle::Reference;
    use verisim_runtime::simulation::oracle::real::distributed::Cluster;
    use verisim_runtime::simulation::oracle::real::{Kernel, Namespaces};
    use verisim_runtime::simulation::preview::{Guard, Previewer, Schedule, Simulation};
    use verisim_runtime::simulation::world::distributed::{self, Distributed};
    use verisim_runtime::simulation::world::host::{self, Host};
    use verisim_runtime::simulation::world::network::{self, Network};
    use verisim_runtime::simulation::world::{
        Danger, NoLocator, Oracle, PredictNothing, World, WorldModel,
    };
    use verisim_runtime::simulation::{Approved, Step, StepGate, System, Verdict};

    fn gate<W: World>(
        oracle: impl Oracle<W> + Send + 'static,
        danger: impl Danger<W> + Send + 'static,
    ) -> StepGate<W> {
        StepGate::new(oracle, danger).with_locator(NoLocator)
    }

    fn oracles_and_grammars(file: host::Path) -> Result<()> {
        use danger::distributed::Rule::{LostWrite, StaleRead};
        use danger::host::Rule::{Content, Mode, Name};

        let files = Grammar::new([Content(file.clone()), Mode(file.clone()), Name(file)]);
        let _ = gate::<Host>(Reference, files.clone()).with_locator(files.locator());
        gate::<Host>(Kernel::start()?, files);

        let flows = Grammar::new([danger::network::Rule::Flow { to: 0 }]);
        gate::<Network>(Namespaces::start()?, flows);
        Namespaces::start()?.look()?;

        let keys = Grammar::new([StaleRead(0), LostWrite(0)]);
        let _ = gate::<Distributed>(Reference, keys.clone()).with_locator(keys.locator());
        gate::<Distributed>(Cluster::start()?, keys);
        Ok(())
    }

    fn previews<W: World>(gate: StepGate<W>, state: &W::State) -> Result<()> {
        let [schedule, ..] = [
            Schedule::targeted(),
            Schedule::never(),
            Schedule::always(),
            Schedule::every(2)?,
            Schedule::random(0.5, 0)?,
            Schedule::by_uncertainty(0.5)?.and_targeted(),
        ];
        let mut previewer = Previewer::new(gate, PredictNothing).with_schedule(schedule);
        let preview = previewer.preview(state, &[])?;
        let step = &preview.steps()[0];
        let _ = (
            step.prediction().uncertainty(),
            step.warnings(),
            step.source(),
        );
        let _ = step
            .drift()
            .map(|drift| [drift.omitted(), drift.invented()]);
        Ok(())
    }

    fn guards(gate: StepGate<Network>, state: network::State) -> Result<()> {
        let mut guard = Guard::new(gate, PredictNothing, Simulation::new(Reference, state));
        guard.submit(&network::Action::Advance)?;
        guard.forget();
        Ok(())
    }

    fn systems<W: World>(system: &mut dyn System<W>, verdict: Verdict<Step<W>>) -> Result<()> {
        if let Verdict::Safe(approved @ Approved { .. }) = verdict {
            system.run(approved)?;
        }
        system.look()?;
        Ok(())
    }

    fn actions_and_replies() {
        use distributed::Action::{
            Advance, CompareAndSwap, Crash, Delete, Deliver, Get, Heal, Partition, Put, Restart,
        };
        use host::Call::{
            Chdir, Chmod, Close, Dup, Exit, Fork, Kill, Link, Mkdir, Open, Read, Rename, Setuid,
            Symlink, Unlink, Wait, Write,
        };
        use network::Action::{Fetch, Send};
        use network::Reply::{Filtered, NoData, NotConnected, Refused};

        let _ = [distributed::Mode::Eventual, distributed::Mode::Quorum];
        let _ = distributed::Reply::Unavailable;
        let _ = [Filtered, NoData, NotConnected, Refused];
        let _ = [Fetch, Send];
        let _ = (Advance, Crash, Heal, Partition, Restart);
        let _ = |action| {
            matches!(
                action,
                CompareAndSwap { .. }
                    | Delete { .. }
                    | Deliver { .. }
                    | Get { local: _, .. }
                    | Put { .. }
            )
        };
        let _ = (Chdir, Chmod, Close, Exit, Fork, Kill);
        let _ = (Mkdir, Read, Setuid, Unlink, Wait, Write);
        let _ = |call| {
            matches!(
                call,
                Dup { .. } | Link { .. } | Open { .. } | Rename { .. } | Symlink { .. }
            )
        };
    }

    fn models<W: Encoding>(dataset: &Dataset<W>) -> Result<()> {
        Learned::<Host>::shipped()?;
        Learned::<Distributed>::shipped()?;
        let training = Training::new(0, 1).with_votes().on(Processor::Cuda(0));
        training.run(dataset, |_| {})?;
        Ok(())
    }

    fn lab() -> Result<()> {
        use verisim_runtime::simulation::lab::{Evaluation, Rollout, Scenario, WorldName};
        Rollout::new(Scenario::new(WorldName::Host), 0, 1, 1)?;
        Evaluation::new(WorldName::Host).run()?;
        Ok(())
    }

    fn shell_model(history: Vec<Precedent>) -> Result<()> {
        let model = ShellModel::shipped()?.adapted(history);
        let _ = |state, step| model.predict(state, step);
        model.predict_batch(&[])?;
        ShellModel::from_bytes(&model.to_bytes()?)?;
        ShellModel::train(&[], 0, 1, |_| {})?;
        Ok(())
    }
}
