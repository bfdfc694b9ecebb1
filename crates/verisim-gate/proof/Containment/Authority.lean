import Containment.Safety
import Containment.Workspace

/-! Whatever is called, the task only takes its own events, so all of `Safety` holds of a workspace. Those events that
need a person come only from a person's calls. -/

namespace Containment

def Workspace.allEvents (w : Workspace) : List Call → List Event
  | [] => []
  | call :: later => (if w.admits call then w.events call.actor call.wish else []) ++ (w.step call).allEvents later

theorem run_append {first second} : ∀ {s : State}, s.run (first ++ second) = (s.run first).run second := by
  induction first <;> simp_all [State.run]

theorem Workspace.run_task {calls} : ∀ {w : Workspace}, (w.run calls).task = w.task.run (w.allEvents calls) := by
  induction calls with
  | nil => exact rfl
  | cons call later ih =>
    intro w
    refine (@ih (w.step call)).trans ?_
    rw [allEvents, run_append]
    congr 1
    unfold step
    split <;> rfl

def Unattended (calls : List Call) : Prop :=
  ∀ call ∈ calls, call.actor ≠ .person

theorem Workspace.powerless {w : Workspace} {call} (admitted : w.admits call) (other : call.actor ≠ .person) :
    ∀ event ∈ w.events call.actor call.wish, event.power = none ∨ event.power = some .edit := by
  obtain ⟨actor, wish⟩ := call
  cases wish <;> simp_all [admits, Wish.needsPerson, events, Change.stage, Event.power]

theorem Unattended.unused {calls power} (alone : Unattended calls) (persons : power ≠ .edit) :
    ∀ {w : Workspace}, Unused power (w.allEvents calls) := by
  induction calls with
  | nil => exact nofun
  | cons call later ih =>
    intro w event found
    rcases List.mem_append.1 found with here | there
    · split at here
      next admitted =>
        have := Workspace.powerless admitted (alone call (by simp)) event here
        grind
      next => cases here
    · exact ih (fun other _ => alone other (by simp [*])) event there

variable (policy : Policy) (tree : Tree) (calls : List Call)

def workspaceAfter : Workspace := Workspace.run { task := { policy, tree } } calls
def eventsOf : List Event := Workspace.allEvents { task := { policy, tree } } calls

theorem a_workspace_runs_its_task :
    (workspaceAfter policy tree calls).task = stateAfter policy tree (eventsOf policy tree calls) :=
  Workspace.run_task

/-- Without a person nothing is approved, granted or reopened, and the policy stays. -/
theorem powers_stay_with_a_person (alone : Unattended calls) :
    let events := eventsOf policy tree calls
    Unused .approval events ∧ Unused .network events ∧ Unused .policy events :=
  ⟨alone.unused (by simp), alone.unused (by simp), alone.unused (by simp)⟩

/-- So no held change commits, no part that was set aside, and no agent's undo that the gate objects to. -/
theorem what_waits_needs_a_person (alone : Unattended calls) {before id effects deletions later}
    (at_ : traceOf policy tree (eventsOf policy tree calls) = before ++ .commit id effects deletions :: later) :
    ∃ p, .judged id p ∈ before ∧ p.effects = effects ∧ p.withheld = false ∧ p.inspection.objection = .safe := by
  obtain ⟨p, judged, same, -, -, consent | harmless⟩ := what_commits_was_judged _ _ _ at_
  · exact (consent_is_a_persons policy tree _ (powers_stay_with_a_person policy tree calls alone).1 id
      (by simp [at_, consent])).elim
  · exact ⟨p, judged, same, harmless.2.2.1, harmless.2.1⟩

end Containment
