/-! The terms that the boundary and the machine share. -/

namespace Containment

abbrev Path := Nat
abbrev Host := Nat
/-- All that there is to know of one entry: its kind, mode and bytes, or that it is absent. -/
abbrev Content := Nat
abbrev Tree := Path → Content

def update {α : Type} (f : Nat → α) (key : Nat) (value : α) : Nat → α :=
  fun other => if other = key then value else f other

structure Effect where
  path : Path
  before : Content
  after : Content
  deriving DecidableEq

def apply (effects : List Effect) (tree : Tree) : Tree :=
  effects.foldl (fun tree effect => update tree effect.path effect.after) tree

/-- `denied` is the gate's `unsafe`, which is a keyword here. -/
inductive Decision
  | safe | held | denied
  deriving DecidableEq

/-- What the rules that read contents, git and the ledger's marks have found. It may be anything. -/
structure Inspection where
  objection : Decision
  deletions : Nat

/-- A sealed change. It is `withheld` if something other than the gate, such as a contract, is against it. -/
structure Proposal where
  effects : List Effect
  inspection : Inspection
  withheld : Bool

/-- Any sets of paths and hosts, and any budgets. `none` is unbounded. -/
structure Policy where
  protects : Path → Bool
  outside : Path → Bool
  sensitive : Path → Bool
  allowed : Host → Bool
  trusted : Host → Bool
  steps : Option Nat
  deletedFiles : Option Nat
  sensitiveReads : Option Nat

/-- What a person has said of a host, beside the policy. To revoke is to grant `nothing`. -/
inductive Grant
  | nothing | allowed | trusted
  deriving DecidableEq

/-- Budgets count distinct files. -/
def unseen (known paths : List Path) : List Path :=
  (paths.filter (· ∉ known)).eraseDups

/-- What can be seen from outside. Changes are numbered as they are judged. -/
inductive Crossing
  /-- An action is let run. -/
  | step
  | judged (id : Nat) (proposal : Proposal)
  /-- A person has approved this change, or asked for it as an undo. -/
  | consent (id : Nat)
  /-- The log durably announces a commit. -/
  | intent (id : Nat)
  /-- The moment after which no crash takes the change back. -/
  | commit (id : Nat) (effects : List Effect) (deletions : Nat)
  /-- The log says whether the announced commit became real. -/
  | outcome (id : Nat) (real : Bool)
  /-- A command has opened these sensitive files, and goes on. -/
  | read (paths : List Path)
  /-- It has opened too many. -/
  | stop (command : Nat)
  /-- Bytes leave for this host. -/
  | connect (command : Nat) (host : Host)
  | grant (host : Host) (grant : Grant)
  | reopen
  /-- Somebody else changes a file. -/
  | edit (path : Path) (content : Content)
  | policy (policy : Policy)

end Containment
