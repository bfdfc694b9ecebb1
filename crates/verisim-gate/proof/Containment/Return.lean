import Containment.Keeping
import Containment.Progress

/-! What a workspace does do: a kept version comes back, and work goes on beside a part that waits. -/

namespace Containment

variable {w : Workspace}

theorem ticks_run {actor} (count) : ∀ {w : Workspace},
    (w.run (List.replicate count ⟨actor, .tick⟩)).task = w.task.run (ticks count) := by
  induction count with
  | zero => exact rfl
  | succ count ih => exact ih

/-- A person's undo, restore or rewind lands unless it is unsafe or in conflict. -/
theorem a_reversal_lands {way} {c : Change} (admitted : w.admits ⟨.person, .reverse way c⟩)
    (allowed : judge w.task.policy w.task.deleted c.effects c.inspection ≠ .denied)
    (current : ∀ e ∈ c.effects, w.task.tree e.path = e.before) :
    ∃ count, ((w.step ⟨.person, .reverse way c⟩).run (List.replicate count ⟨.automation, .tick⟩)).task.tree =
      apply c.effects w.task.tree := by
  have idle : w.task.turn = none := by simp_all [Workspace.admits, Wish.needsLock]
  have opened : (w.step ⟨.person, .reverse way c⟩).task.turn =
      some ⟨w.task.judged, c.effects, c.inspection.deletions, .journalled⟩ ∧
      (w.step ⟨.person, .reverse way c⟩).task.tree = w.task.tree := by
    have approval decision : settle (.approval .waiting) decision = (decision != .denied, .waiting) := rfl
    simp [Workspace.step, admitted, Workspace.events, Workspace.onAPersonsWord, State.run, State.step, State.obey,
      Change.stage, State.stage, State.approve, settle_unattended, approval, idle, allowed, update, no_conflict.2 current]
  exact ⟨c.effects.length + 5, by rw [ticks_run, (journalled_lands opened.1).1, opened.2]⟩

/-- A person can put it at any path that is not protected, whatever is there now. -/
theorem a_kept_version_comes_back {content path} (kept : IsKept w.versions content) (idle : w.task.turn = none)
    (unprotected : w.task.policy.protects path = false) :
    ∃ source change count, let asked := w.step ⟨.person, .reverse (.restore source) change⟩
      (asked.run (List.replicate count ⟨.automation, .tick⟩)).task.tree path = content := by
  obtain ⟨copy, stored, -, same⟩ := kept
  let change : Change := ⟨0, 0, [⟨path, w.task.tree path, content⟩], ⟨.safe, 0⟩, [], []⟩
  have admitted : w.admits ⟨.person, .reverse (.restore copy.change) change⟩ := by
    simp [Workspace.admits, Workspace.isPossible, Workspace.mayReverse, idle, change]
    exact .inr ⟨copy, stored, rfl, same⟩
  have allowed : judge w.task.policy w.task.deleted change.effects change.inspection ≠ .denied := by
    simp [judge, change, unprotected]
    split <;> simp
  obtain ⟨count, lands⟩ := a_reversal_lands admitted allowed (by simp [change])
  exact ⟨copy.change, change, count, (congrFun lands path).trans (by simp [apply, update, change])⟩

/-- The part waits, even if it would be safe alone, and the commit that begins has the rest and nothing of the part. -/
theorem a_part_waits_and_the_rest_goes_on {actor} {part rest : Change} (admitted : w.admits ⟨actor, .setAside part rest⟩)
    (allowed : judge w.task.policy w.task.deleted part.effects part.inspection ≠ .denied)
    (safe : judge w.task.policy w.task.deleted rest.effects rest.inspection = .safe)
    (current : conflicts w.task.tree rest.effects = false) :
    let task := (w.step ⟨actor, .setAside part rest⟩).task
    task.standing w.task.judged = some .waiting ∧ task.store w.task.judged = part.effects ∧
      ∃ t, task.turn = some t ∧ t.effects = rest.effects ∧ ∀ e ∈ part.effects, Untouched t.effects e.path := by
  simp only [Workspace.step, admitted]
  simp [Workspace.admits, Wish.needsLock, Wish.needsPerson, Workspace.isPossible] at admitted
  simpa [Workspace.events, State.run, State.step, Change.stage, State.obey, State.stage, settle_unattended, admitted.1,
    allowed, safe, current, update, Untouched] using admitted.2

end Containment
