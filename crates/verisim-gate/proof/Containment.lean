import Lean.Elab.Command
import Lean.Util.CollectAxioms
import Containment.Authority
import Containment.Return

/-! Fails unless every declaration of the proof rests on Lean's three standard axioms alone. -/

open Lean in
run_cmd do
  let env ← getEnv
  for module in env.header.moduleNames, data in env.header.moduleData do
    if module.getRoot == `Containment then
      for name in data.constNames do
        for used in ← collectAxioms name do
          unless [``propext, ``Classical.choice, ``Quot.sound].contains used do
            throwError "{name} rests on the axiom {used}"
