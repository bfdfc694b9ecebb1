import Containment.Workspace

/-! Makes the calls that `verisim-replay` reads from a signed log, one a line, and answers each with a line. A line
is a word and numbers, and a list is its length and its members. The log has only the hash of the policy, so this one
forbids nothing, and each change brings the verdict that was signed. -/

open Containment

abbrev Reader := StateT (List Nat) Option

def number : Reader Nat
  | [] => none
  | first :: rest => some (first, rest)

def list {α : Type} (member : Reader α) : Reader (List α) := do
  let mut members := #[]
  for _ in [:← number] do
    members := members.push (← member)
  return members.toList

def oneOf {α : Type} (choices : List α) : Reader α := do
  choices[← number]?

def change : Reader Change := do
  let (name, task, objection) := (← number, ← number, ← oneOf [Decision.safe, .held, .denied])
  let effects ← list do return ⟨← number, ← number, ← number⟩
  return ⟨name, task, effects, ⟨objection, 0⟩, ← list number, ← list number⟩

def wish : String → Reader Wish
  | "propose" => return .propose (← change) false
  | "withhold" => return .propose (← change) true
  | "set-aside" => return .setAside (← change) (← change)
  | "approve" => return .approve (← change) (← list number)
  | "discard" => return .discard (← number)
  | "undo" => return .reverse (.undo (← number)) (← change)
  | "rewind" => return .reverse (.rewind (← list number)) (← change)
  | "restore" => return .reverse (.restore (← number)) (← change)
  | "promote" => return .reverse .promote (← change)
  | "permit" => return .permit (← change)
  | "dismiss" => return .dismiss (← number) (← list number)
  | "notice" => return .notice (← number)
  | "expire" => return .expire (← number) (← number)
  | "edit" => return .edit (← number) (← number)
  | "grant" => return .grant (← number) (← oneOf [.nothing, .allowed])
  | "reopen" => return .reopen
  | "tick" => return .tick
  | "crash" => return .crash
  | _ => failure

def readCall (word : String) (numbers : List String) : Option Call := do
  let reader : Reader Call := return ⟨← oneOf [.agent, .person, .automation], ← wish word⟩
  let (call, []) ← reader (← numbers.mapM String.toNat?) | none
  return call

def keptOf (w : Workspace) (name : Option Name) : String :=
  let kept := w.versions.copies.filter fun copy => copy.kept && name.all (· == copy.change)
  " ".intercalate (kept.map fun copy => s!"{copy.change} {copy.path} {copy.content}")

/-- A call is answered by whether it was admitted, and then by whether a commit is open. `kept` only asks. -/
def answer (w : Workspace) (line : String) : Workspace × String :=
  match line.trimAscii.toString.splitOn " " with
  | ["kept"] => (w, keptOf w none)
  | ["kept", name] => (w, keptOf w name.toNat?)
  | word :: numbers =>
    match readCall word numbers with
    | none => (w, "unreadable")
    | some call =>
      let next := w.step call
      (next, if !w.admits call then "refused" else if next.task.turn.isSome then "open" else "idle")
  | [] => (w, "unreadable")

def main : IO Unit := do
  let (input, output) := (← IO.getStdin, ← IO.getStdout)
  let nothing := fun _ => false
  let mut w : Workspace :=
    { task := { policy := ⟨nothing, nothing, nothing, nothing, nothing, none, none, none⟩, tree := fun _ => 0 } }
  repeat
    let line ← input.getLine
    if line.isEmpty then break
    let (next, text) := answer w line
    w := next
    output.putStrLn text
    output.flush
