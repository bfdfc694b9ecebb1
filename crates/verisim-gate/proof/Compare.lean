import Containment.Machine

/-! Runs the machine on traces, one a line, for `tests/proof` to compare with the Rust. A line is a list of small
numbers, each written as the character that lies so far above `0`. A set is a mask of bits. -/

open Containment

def pathCount := 6

def budget (code : Nat) : Option Nat := if code = 0 then none else some (code - 1)

def decision : Nat → Decision
  | 0 => .safe | 1 => .held | _ => .denied

def grant : Nat → Grant
  | 0 => .nothing | 1 => .allowed | _ => .trusted

def readEffects : Nat → List Nat → Option (List Effect × List Nat)
  | 0, rest => some ([], rest)
  | count + 1, path :: before :: after :: rest => do
    let (effects, rest) ← readEffects count rest
    return (⟨path, before, after⟩ :: effects, rest)
  | _, _ => none

def readEvent : List Nat → Option (Event × List Nat)
  | 0 :: rest => some (.act, rest)
  | 1 :: rest => some (.tick, rest)
  | 2 :: rest => some (.crash, rest)
  | 3 :: command :: paths :: rest => some (.read command ((List.range pathCount).filter paths.testBit), rest)
  | 4 :: command :: host :: rest => some (.connect command host, rest)
  | 5 :: host :: how :: rest => some (.grant host (grant how), rest)
  | 6 :: rest => some (.reopen, rest)
  | 7 :: objection :: deletions :: withheld :: count :: rest => do
    let (effects, rest) ← readEffects count rest
    return (.order (.stage ⟨effects, ⟨decision objection, deletions⟩, withheld = 1⟩), rest)
  | 8 :: id :: objection :: deletions :: rest => some (.order (.approve id ⟨decision objection, deletions⟩), rest)
  | 9 :: id :: rest => some (.order (.undo id), rest)
  | 10 :: id :: rest => some (.order (.discard id), rest)
  | 11 :: path :: content :: rest => some (.order (.edit path content), rest)
  | 12 :: protects :: outside :: sensitive :: allowed :: trusted :: steps :: files :: reads :: rest =>
    let policy := ⟨protects.testBit, outside.testBit, sensitive.testBit, allowed.testBit, trusted.testBit,
      budget steps, budget files, budget reads⟩
    some (.order (.policy policy), rest)
  | _ => none

def write (line : String) (numbers : List Nat) : String :=
  numbers.foldl (fun line number => line.push (Char.ofNat (48 + number))) line

/-- What merely repeats its event is left out. -/
def writeCrossing (line : String) : Crossing → String
  | .step => line.push 's'
  | .judged id _ => write (line.push 'j') [id]
  | .consent id => write (line.push 'a') [id]
  | .intent id => write (line.push 'i') [id]
  | .commit id effects deletions => write (line.push 'c') (id :: deletions :: effects.flatMap fun e => [e.path, e.after])
  | .outcome id real => write (line.push (if real then 'o' else 'b')) [id]
  | .read paths => write (line.push 'r') paths
  | .stop _ => line.push 'x'
  | .connect .. => line.push 'n'
  | .grant .. | .reopen | .edit .. | .policy _ => line

def writeState (line : String) (s : State) : String :=
  let standing : Option Standing → Nat
    | some .waiting => 0 | some .refused => 1 | some .committing => 2 | some .committed => 3 | some .undone => 4
    | none => 5
  write line <| [s.steps, s.deleted, s.secrets.length, s.closed.toNat] ++ (List.range pathCount).map s.tree ++
    (List.range s.judged).map fun id => standing (s.standing id)

/-- The crossings of each event and a comma, and then the last state. -/
def replay (s : State) (line : String) : (fuel : Nat) → List Nat → Option String
  | _, [] => writeState line s
  | 0, _ => none
  | fuel + 1, numbers => do
    let (event, rest) ← readEvent numbers
    let (s, crossings) := s.step event
    replay s ((crossings.foldl writeCrossing line).push ',') fuel rest

def main : IO Unit := do
  let (input, output) := (← IO.getStdin, ← IO.getStdout)
  let nothing := fun _ => false
  let start : State := { policy := ⟨nothing, nothing, nothing, nothing, nothing, none, none, none⟩, tree := fun _ => 0 }
  repeat
    let line ← input.getLine
    if line.isEmpty then break
    let numbers := (line.toList.filter (· != '\n')).map (·.toNat - 48)
    output.putStrLn ((replay start "" numbers.length numbers).getD "not a trace")
