import Containment.Terms

/-! Whose each version is, and the copies that a commit leaves of what it displaces. -/

namespace Containment

/-- A change's id in the log. The task numbers a change anew whenever it judges it. -/
abbrev Name := Nat

/-- The contents below 3 stand for no entry, one without a hash such as a directory, and an empty file. -/
def hasBytes (content : Content) : Bool := 3 ≤ content

def Effect.displaces (e : Effect) : Bool := hasBytes e.before && e.before != e.after

/-- What a change displaced at one path. -/
structure Copy where
  change : Name
  path : Path
  content : Content
  /-- Otherwise it is undo data, which may be pruned at any time. -/
  kept : Bool
  since : Nat
  /-- When a person was first shown that it will expire. -/
  noticed : Option Nat := none

def week := 7 * 24 * 3600

/-- Its age is over, and so is the notice: a week, or the age if that is shorter. -/
def Copy.isDue (copy : Copy) (now age : Nat) : Bool :=
  copy.since + age ≤ now && copy.noticed.any (· + min age week ≤ now)

structure Change where
  name : Name
  task : Nat
  effects : List Effect
  inspection : Inspection
  /-- Where the inspection wants the old content kept, whoever has written it. -/
  cherished : List Path
  /-- Where it has found that a repository or a tool can bring the old content back. -/
  recoverable : List Path

/-- Whether the contents that a change writes are an agent's, or stay whose they were. -/
inductive Origin
  | written | broughtBack
  deriving DecidableEq

structure Versions where
  /-- What agents have written. Every other version is the user's. -/
  agents : List (Path × Content) := []
  copies : List Copy := []

/-- After `effects`, some path of theirs has `content`. -/
def arrives (effects : List Effect) (content : Content) : Bool :=
  effects.any fun e => e.after == content && effects.all fun other => other.path != e.path || other.after == content

namespace Versions

/-- The effect displaces a version of the user's that nothing else can bring back. -/
def endangers (v : Versions) (c : Change) (e : Effect) : Bool :=
  e.displaces && !c.recoverable.contains e.path && !v.agents.contains (e.path, e.before)

def keeps (v : Versions) (c : Change) (e : Effect) : Bool :=
  c.cherished.contains e.path || v.endangers c e && !arrives c.effects e.before

/-- The user's contents that are only moved. They stay the user's at their new paths. -/
def moved (v : Versions) (c : Change) : List Content :=
  (c.effects.filter fun e => !v.keeps c e && v.endangers c e).map (·.before)

def copiesOf (v : Versions) (c : Change) (now : Nat) : List Copy :=
  (c.effects.filter (·.displaces)).map fun e =>
    { change := c.name, path := e.path, content := e.before, kept := v.keeps c e, since := now }

def afterCommit (v : Versions) (c : Change) (origin : Origin) (now : Nat) : Versions :=
  let written := (c.effects.filter fun e => origin == .written && e.before != e.after).map fun e => (e.path, e.after)
  let moved := v.moved c
  let carried := (c.effects.filter (moved.contains ·.after)).map fun e => (e.path, e.after)
  { agents := (written ++ v.agents).filter (!carried.contains ·), copies := v.copiesOf c now ++ v.copies }

def remove (v : Versions) (doomed : Copy → Bool) : Versions :=
  { v with copies := v.copies.filter (!doomed ·) }

def setNotice (v : Versions) (name : Name) (time : Option Nat → Option Nat) : Versions :=
  { v with copies := v.copies.map fun copy =>
      if copy.change = name then { copy with noticed := time copy.noticed } else copy }

end Versions
end Containment
