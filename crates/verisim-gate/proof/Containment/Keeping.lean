import Containment.Authority

/-! No version of the user's is lost, for every list of calls, with crashes between any two writes. -/

namespace Containment

/-- The content is in `tree` at a path where no agent has written it. -/
def IsUsers (tree : Tree) (v : Versions) (content : Content) : Prop :=
  ∃ path, tree path = content ∧ (path, content) ∉ v.agents

def IsKept (v : Versions) (content : Content) : Prop :=
  ∃ copy ∈ v.copies, copy.kept ∧ copy.content = content

/-- The only calls by which a version goes. -/
def LetsGo (w : Workspace) (call : Call) (content : Content) : Prop :=
  match call.wish with
  -- Somebody overwrites it outside Verisim.
  | .edit path _ => w.task.tree path = content
  | .dismiss name paths =>
    call.actor = .person ∧ ∃ copy ∈ w.versions.copies, copy.content = content ∧ copy.change = name ∧ copy.path ∈ paths
  | .expire _ age => ∃ copy ∈ w.versions.copies, copy.content = content ∧ copy.since + age ≤ w.now ∧
    ∃ shown, copy.noticed = some shown ∧ shown + min age week ≤ w.now
  -- A commit displaces it, and the inspection has found that a repository or a tool brings it back.
  | .tick => ∃ t, w.task.turn = some t ∧ ∃ e ∈ t.effects, e.before = content ∧ e.path ∈ w.current.recoverable
  | _ => False

def Survives (tree : Tree) (v : Versions) (content : Content) : Prop :=
  IsUsers tree v content ∨ IsKept v content

theorem apply_agreed {path content} : ∀ {effects : List Effect} {tree : Tree},
    (∀ e ∈ effects, e.path = path → e.after = content) → (tree path = content ∨ ∃ e ∈ effects, e.path = path) →
    apply effects tree path = content := by
  intro effects
  induction effects with
  | nil => simp [apply]
  | cons e rest ih =>
    intro tree agreed start
    refine @ih (update tree e.path e.after) (by grind) ?_
    grind [update]

theorem commit_spares {tree v content} {c : Change} (origin now) (bytes : hasBytes content)
    (current : ∀ e ∈ c.effects, tree e.path = e.before) (survives : Survives tree v content)
    (needed : ∀ e ∈ c.effects, e.before = content → e.path ∉ c.recoverable) :
    Survives (apply c.effects tree) (v.afterCommit c origin now) content := by
  rcases survives with ⟨path, there, users⟩ | ⟨copy, stored, kept⟩
  case inr => exact .inr ⟨copy, List.mem_append_right _ stored, kept⟩
  by_cases stays : ∀ e ∈ c.effects, e.path = path → e.after = content
  · refine .inl ⟨path, apply_agreed stays (.inl there), ?_⟩
    simp only [Versions.afterCommit, List.mem_filter, List.mem_append, List.mem_map]
    grind
  obtain ⟨e, effect, rfl, gone⟩ : ∃ e ∈ c.effects, e.path = path ∧ e.after ≠ content := by grind
  obtain rfl : e.before = content := (current e effect).symm.trans there
  have displaces : e.displaces := by simp [Effect.displaces, bytes, gone.symm]
  have endangers : v.endangers c e := by simp [Versions.endangers, displaces, users, needed e effect]
  cases keeps : v.keeps c e
  case true =>
    exact .inr ⟨_, List.mem_append_left _ (List.mem_map.2 ⟨e, List.mem_filter.2 ⟨effect, displaces⟩, rfl⟩), keeps, rfl⟩
  have moved : e.before ∈ v.moved c := List.mem_map.2 ⟨e, by simp [effect, keeps, endangers], rfl⟩
  have arrived : arrives c.effects e.before := by simp_all [Versions.keeps]
  simp only [arrives, List.any_eq_true, List.all_eq_true, Bool.and_eq_true] at arrived
  obtain ⟨target, written, same, agreed⟩ := arrived
  refine .inl ⟨target.path, apply_agreed (by grind) (.inr ⟨target, written, rfl⟩), fun marked => ?_⟩
  have uncarried := (List.mem_filter.1 marked).2
  simp at uncarried same
  grind

/-- Only a commit's decisive write and somebody's edit change the boundary's tree. -/
def Event.isQuiet : Event → Bool
  | .tick | .order (.edit ..) => false
  | _ => true

theorem quiet_step (s : State) (b : Boundary) {event : Event} (quiet : event.isQuiet) :
    (b.afterAll (s.step event).2).tree = b.tree := by
  cases event
  case tick => cases quiet
  case order order =>
    cases order
    case edit => cases quiet
    all_goals simp only [State.step, State.obey, State.stage, State.approve, State.undo]; (repeat' split) <;> rfl
  all_goals simp only [State.step, State.read, State.connect]; (repeat' split) <;> rfl

theorem quiet_run {events : List Event} (quiet : events.all Event.isQuiet) : ∀ {s b}, Related s b →
    ∃ next, Related (s.run events) next ∧ next.tree = b.tree := by
  induction events with
  | nil => exact fun h => ⟨_, h, rfl⟩
  | cons event rest ih =>
    intro s b h
    rw [List.all_cons, Bool.and_eq_true] at quiet
    obtain ⟨next, related, same⟩ := ih quiet.2 (step_follows h event).2
    exact ⟨next, related, same.trans (quiet_step s b quiet.1)⟩

theorem Survives.remove {tree v content doomed} (survives : Survives tree v content)
    (spared : ∀ copy ∈ v.copies, copy.kept → copy.content = content → doomed copy = false) :
    Survives tree (v.remove doomed) content :=
  survives.imp_right fun ⟨copy, stored, kept, same⟩ =>
    ⟨copy, by simp [Versions.remove, stored, spared copy stored kept same], kept, same⟩

theorem Survives.setNotice {tree v content name time} (survives : Survives tree v content) :
    Survives tree (v.setNotice name time) content :=
  survives.imp_right fun ⟨copy, stored, kept⟩ => ⟨_, List.mem_map.2 ⟨copy, stored, rfl⟩, by split <;> exact kept⟩

/-- It survives in the tree that recovery would leave. -/
def Workspace.Holds (w : Workspace) (content : Content) : Prop :=
  ∃ b, Related w.task b ∧ Survives b.tree w.versions content

section
variable {w : Workspace} {content : Content}

theorem tick_spares {b actor} (h : Related w.task b) (bytes : hasBytes content)
    (survives : Survives b.tree w.versions content) (stays : ¬LetsGo w ⟨actor, .tick⟩ content) :
    Survives (b.afterAll (w.task.step .tick).2).tree (w.versionsAfter .tick) content := by
  have turn := h.turn
  simp only [LetsGo] at stays
  simp only [Workspace.versionsAfter, Workspace.landing, State.step]
  generalize w.task.turn = open_ at turn stays
  rcases open_ with _ | ⟨id, effects, deletions, phase⟩
  · exact survives
  rcases phase with _ | (_ | _) | _ | _ | _ | (_ | _) | _
  case writing.nil =>
    exact commit_spares (c := { w.current with effects }) _ _ bytes turn.1.1.2.1 survives
      fun e effect same claimed => stays ⟨_, rfl, e, effect, same, claimed⟩
  all_goals simp only [State.tick]; (try split) <;> exact survives

theorem step_spares {call} (bytes : hasBytes content) (holds : w.Holds content) (stays : ¬LetsGo w call content) :
    (w.step call).Holds content := by
  unfold Workspace.step
  split
  case isFalse => exact holds
  case isTrue admitted =>
  obtain ⟨b, h, survives⟩ := holds
  obtain ⟨actor, wish⟩ := call
  have quietly (quiet : (w.events actor wish).all Event.isQuiet)
      (still : Survives b.tree (w.versionsAfter wish) content) :
      ∃ next, Related (w.task.run (w.events actor wish)) next ∧ Survives next.tree (w.versionsAfter wish) content :=
    let ⟨next, related, same⟩ := quiet_run quiet h
    ⟨next, related, same ▸ still⟩
  cases wish
  case tick => exact ⟨_, (step_follows h .tick).2, tick_spares h bytes survives stays⟩
  case edit path new =>
    have idle : w.task.turn = none := by simp_all [Workspace.admits, Wish.needsLock]
    have same := (idle ▸ h.turn : InTurn _ b none).1
    refine ⟨_, (step_follows h (.order (.edit path new))).2, survives.imp_left fun ⟨other, there, users⟩ => ?_⟩
    refine ⟨other, ?_, users⟩
    simp only [LetsGo] at stays
    simp [State.step, State.obey, idle, Boundary.afterAll, Boundary.after, update]
    grind
  case permit =>
    exact quietly rfl (survives.imp_right fun ⟨copy, stored, kept⟩ => ⟨copy, List.mem_append_right _ stored, kept⟩)
  case dismiss =>
    have person : actor = .person := by simp_all [Workspace.admits, Wish.needsPerson]
    exact quietly rfl (survives.remove (by simp only [LetsGo] at stays; grind))
  case prune => exact quietly rfl (survives.remove (by grind))
  case expire =>
    refine quietly rfl (survives.remove fun copy stored _ same => Bool.eq_false_iff.2 fun due => ?_)
    simp [Copy.isDue, Option.any_eq_true] at due
    exact stays ⟨copy, stored, same, due.2⟩
  case notice | withdrawNotice => exact quietly rfl survives.setNotice
  case approve | reverse => exact quietly (by simp only [Workspace.events]; split <;> rfl) survives
  case discard => exact quietly (by simp [Workspace.events, Event.isQuiet]) survives
  all_goals exact quietly rfl survives

theorem run_spares {calls} (bytes : hasBytes content) : ∀ {w : Workspace}, w.Holds content →
    (∀ before call later, calls = before ++ call :: later → ¬LetsGo (w.run before) call content) →
    (w.run calls).Holds content := by
  induction calls with
  | nil => exact fun holds _ => holds
  | cons call rest ih =>
    intro w holds stays
    exact ih (step_spares bytes holds (stays [] call rest rfl))
      fun before next later at_ => stays (call :: before) next later (by simp [at_])

end

/-- The content can be had: in the tree, as a kept version, or from the journal of the open commit. -/
def Workspace.Has (w : Workspace) (content : Content) : Prop :=
  Survives w.task.tree w.versions content ∨ ∃ t, w.task.turn = some t ∧ ∃ e ∈ t.effects, e.before = content

theorem Workspace.Holds.has {w : Workspace} {content} (holds : w.Holds content) : w.Has content := by
  obtain ⟨b, h, ⟨path, there, users⟩ | kept⟩ := holds
  case inr => exact .inl (.inr kept)
  rcases h.tree with same | ⟨t, open_, ⟨may, others, -⟩, -⟩
  · exact .inl (.inl ⟨path, same ▸ there, users⟩)
  by_cases untouched : Untouched t.effects path
  · exact .inl (.inl ⟨path, (others path untouched).trans there, users⟩)
  · have current := may.2.1
    exact .inr ⟨t, open_, by grind [Untouched]⟩

/-- The main theorem on keeping. What is the user's between two commits of any reachable state can be had in every
later state, unless one of the calls since then has let it go. -/
theorem no_version_is_lost (policy tree past calls content) (bytes : hasBytes content) :
    let w := workspaceAfter policy tree past
    w.task.turn = none → IsUsers w.task.tree w.versions content →
    (∀ before call later, calls = before ++ call :: later → ¬LetsGo (w.run before) call content) →
    (w.run calls).Has content := by
  intro w idle users stays
  have h : Related w.task _ := a_workspace_runs_its_task policy tree past ▸ related policy tree _
  have same := (idle ▸ h.turn : InTurn _ _ none).1
  exact (run_spares bytes ⟨_, h, .inl (same ▸ users)⟩ stays).has

end Containment
