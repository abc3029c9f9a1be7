import Lean.Elab.Command
import Lean.Util.CollectAxioms
import Pinhole.Examples

/-!
Prints the axioms that each theorem rests on, and fails if anything in `Pinhole` uses one that is
not Lean's own. An unfinished proof and one by compiled code both show as such an axiom.
-/

open Lean

run_cmd do
  let env ← getEnv
  for module in env.header.moduleNames, data in env.header.moduleData do
    unless module.getRoot == `Pinhole do continue
    for constant in data.constants do
      let axioms ← collectAxioms constant.name
      unless axioms.all [``propext, ``Classical.choice, ``Quot.sound].contains do
        throwError "{constant.name} rests on {axioms}"
      let isStated := (← findDocString? env constant.name).isSome && constant matches .thmInfo _
      if isStated && module ∈ [`Pinhole.Theorems, `Pinhole.Examples] then
        IO.println s!"{constant.name}: {axioms.toList}"
