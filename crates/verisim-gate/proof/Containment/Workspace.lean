import Containment.Machine
import Containment.Versions

/-! The whole machine: who may ask for what, which events of the task that is, and what is kept. Whoever picks the
requests is free to pick any. Signed logs are replayed through `Workspace.step`. -/

namespace Containment

inductive Actor
  | agent | person | automation
  deriving DecidableEq

/-- The ways in which earlier contents come into the tree. -/
inductive Way
  | undo (source : Name)
  /-- The sources are newest first. -/
  | rewind (sources : List Name)
  | restore (source : Name)
  /-- From the private layer. -/
  | promote

inductive Wish
  /-- The end of a command, or any other new change. -/
  | propose (change : Change) (withheld : Bool)
  /-- The same, but a part waits as a change of its own. -/
  | setAside (part rest : Change)
  /-- The change is what waits, less what has been left out since. At `merged`, git's files may have been merged. -/
  | approve (change : Change) (merged : List Path)
  | discard (name : Name)
  | reverse (way : Way) (change : Change)
  /-- A client may write this itself, so what it would displace is copied. -/
  | permit (change : Change)
  | dismiss (name : Name) (paths : List Path)
  | prune (name : Name)
  | notice (name : Name)
  /-- The policy keeps versions longer now. -/
  | withdrawNotice (name : Name)
  /-- The policy keeps versions for `age` seconds. -/
  | expire (name : Name) (age : Nat)
  | wait (seconds : Nat)
  | edit (path : Path) (content : Content)
  | policy (policy : Policy)
  | grant (host : Host) (grant : Grant)
  | reopen
  | act | tick | crash
  | read (command : Nat) (paths : List Path)
  | connect (command : Nat) (host : Host)

structure Call where
  actor : Actor
  wish : Wish

def Wish.needsPerson : Wish → Bool
  | .reverse (.undo _) _ => false
  | .approve .. | .discard _ | .reverse .. | .dismiss .. | .policy _ | .grant .. | .reopen => true
  | _ => false

/-- These wait until no commit is open. -/
def Wish.needsLock : Wish → Bool
  | .wait _ | .grant .. | .reopen | .act | .tick | .crash | .read .. | .connect .. => false
  | _ => true

structure Workspace where
  task : State
  versions : Versions := {}
  now : Nat := 0
  /-- The task's numbers for the changes that are neither committed nor discarded. -/
  stored : Nat → Option Nat := fun _ => none
  /-- What the open commit is of. -/
  current : Change := ⟨0, 0, [], ⟨.safe, 0⟩, [], []⟩
  origin : Origin := .written
  committed : List Change := []

def Change.stage (c : Change) (withheld : Bool) : Event :=
  .order (.stage ⟨c.effects, c.inspection, withheld⟩)

/-- The tree before `effects`, which are newest first, unless somebody has changed one of their paths since. -/
def walkBack (tree : Tree) : List Effect → Option Tree
  | [] => some tree
  | e :: older => if tree e.path = e.after then walkBack (update tree e.path e.before) older else none

namespace Workspace

def find (w : Workspace) (name : Name) : Option Change :=
  w.committed.find? (·.name == name)

/-- A reversal writes the old contents, from copies, and clears what is in their way. If it has to merge later
edits, it may write anything. -/
def takesBack (w : Workspace) (sources : List Name) (c : Change) : Bool :=
  let done := (sources.filterMap w.find).flatMap (·.effects)
  let isAtHand (e : Effect) := !hasBytes e.after || e.after == e.before || w.versions.copies.any (·.content == e.after)
  let isCleared (e : Effect) := !hasBytes e.after && done.all (·.path != e.path)
  sources.all (w.find · |>.isSome) &&
    (walkBack w.task.tree done).all fun old => c.effects.all fun e => isAtHand e && e.after == old e.path || isCleared e

/-- The change gave this content only another mode, time or name. That can be restored too. -/
def hasLeftAlone (w : Workspace) (name : Name) (content : Content) : Bool :=
  (w.find name).any fun c => c.effects.any fun e => e.before == content && e.after == content

def mayReverse (w : Workspace) (actor : Actor) (c : Change) : Way → Bool
  | .undo source => (actor == .person || (w.find source).any (·.task == c.task)) && w.takesBack [source] c
  | .rewind sources => w.takesBack sources c
  | .restore source => c.effects.all fun e =>
    !hasBytes e.after || e.after == e.before || w.hasLeftAlone source e.after ||
      w.versions.copies.any fun copy => copy.change == source && copy.content == e.after
  | .promote => c.effects.all (!·.displaces)

def mayApprove (w : Workspace) (c : Change) (merged : List Path) (id : Nat) : Bool :=
  let judged := w.task.store id
  w.task.standing id == some .waiting && c.effects.all fun e =>
    merged.contains e.path || judged.any fun old => old.path == e.path && old.after == e.after

def isPossible (w : Workspace) (actor : Actor) : Wish → Bool
  | .setAside part rest => part.effects.all fun e => rest.effects.all (·.path != e.path)
  | .approve c merged => (w.stored c.name).any (w.mayApprove c merged)
  | .reverse way c => w.mayReverse actor c way
  | _ => true

def admits (w : Workspace) (call : Call) : Bool :=
  (!call.wish.needsPerson || call.actor == .person) && (!call.wish.needsLock || w.task.turn.isNone) &&
    w.isPossible call.actor call.wish

/-- What a person asks for is judged too, and only being unsafe or in conflict stops it. -/
def onAPersonsWord (w : Workspace) (c : Change) : List Event :=
  [c.stage true, .order (.approve w.task.judged c.inspection)]

def events (w : Workspace) (actor : Actor) : Wish → List Event
  | .propose c withheld => [c.stage withheld]
  | .setAside part rest => [part.stage true, rest.stage false]
  | .approve c _ => match (w.stored c.name).filter (w.task.store · == c.effects) with
    | some id => [.order (.approve id c.inspection)]
    | none => w.onAPersonsWord c
  | .discard name => (w.stored name).toList.map (.order <| .discard ·)
  | .reverse _ c => if actor = .person then w.onAPersonsWord c else [c.stage false]
  | .edit path content => [.order (.edit path content)]
  | .policy policy => [.order (.policy policy)]
  | .grant host grant => [.grant host grant]
  | .reopen => [.reopen]
  | .act => [.act]
  | .tick => [.tick]
  | .crash => [.crash]
  | .read command paths => [.read command paths]
  | .connect command host => [.connect command host]
  | _ => []

/-- The effects of the open commit, if its next write is the one after which no crash takes it back. -/
def landing (w : Workspace) : Option (List Effect) :=
  match w.task.turn with
  | some ⟨_, effects, _, .writing []⟩ => some effects
  | _ => none

def versionsAfter (w : Workspace) : Wish → Versions
  | .tick => match w.landing with
    | some effects => w.versions.afterCommit { w.current with effects } w.origin w.now
    | none => w.versions
  | .permit c => { w.versions with
      copies := (w.versions.copiesOf c w.now).map ({ · with kept := false }) ++ w.versions.copies }
  | .dismiss name paths => w.versions.remove fun copy => copy.change == name && paths.contains copy.path
  | .prune name => w.versions.remove fun copy => copy.change == name && !copy.kept
  | .expire name age => w.versions.remove fun copy => copy.change == name && copy.kept && copy.isDue w.now age
  | .notice name => w.versions.setNotice name (·.getD w.now)
  | .withdrawNotice name => w.versions.setNotice name fun _ => none
  | _ => w.versions

/-- All but the task and the versions. -/
def note (w : Workspace) : Wish → Workspace
  | .propose c _ => { w with current := c, origin := .written, stored := update w.stored c.name w.task.judged }
  | .setAside part rest =>
    let stored := update (update w.stored part.name w.task.judged) rest.name (some (w.task.judged + 1))
    { w with current := rest, origin := .written, stored }
  | .approve c _ => { w with current := c, origin := .written }
  | .reverse _ c => { w with current := c, origin := .broughtBack }
  | .discard name => { w with stored := update w.stored name none }
  | .tick =>
    if w.landing.isNone then w
    else { w with committed := w.current :: w.committed, stored := update w.stored w.current.name none }
  | .wait seconds => { w with now := w.now + seconds }
  | _ => w

/-- A call that is not admitted changes nothing. -/
def step (w : Workspace) (call : Call) : Workspace :=
  if w.admits call then
    { w.note call.wish with task := w.task.run (w.events call.actor call.wish), versions := w.versionsAfter call.wish }
  else w

def run (w : Workspace) (calls : List Call) : Workspace :=
  calls.foldl step w

end Workspace
end Containment
