import Pinhole.Theorems

/-! Plays of the model, worked out by Lean's kernel. They show that the conditions of the bounds can
be met, that the model does give secrets away, and that the bounds could not be lower. -/

namespace Pinhole.Examples

def policy (budget : Nat) (caps : List Cap) : Policy where
  accounting := .exact
  keepsReplies := true
  maxCalls := 32
  timeout := 1000
  budget _ := some budget
  caps _ := caps
  callerCap _ := none

/-- A Boolean with a deadline and a fallback, which costs one bit. It asks for bit `n`. -/
def ask (caller n : Nat) : Call where
  run := ⟨caller, 0⟩
  request := some ⟨0, .boolean, some 100, some (.literal (.bool false)), n⟩
  time := 0
  jitter := 0
  cancel := none

/-- A repository that holds a number, with enclaves that give away whichever bit is asked for. -/
def holding (secret : Nat) : Repository := fun _ call =>
  { output := call.request.map fun it => .literal (.bool (secret.testBit it.digest)), settled := 0 }

def answer (entry : Entry) : Option Bool :=
  match entry.reply with
  | some (.ok (.literal (.bool bit))) => some bit
  | _ => none

/-- The transcript of five calls, as a function of what repository 0 holds. -/
def fiveCalls (policy : Policy) (strategy : Strategy) : Repository → Ledger :=
  transcript policy strategy (fun _ => holding 0) 0 5 []

/-- With 4 bits, a run reads any of 16 secrets. Its fifth call is refused. -/
theorem secrets_are_read : ∀ secret < 16,
    (fiveCalls (policy 4 []) (ask 0 ·.length) (holding secret)).map answer
      = none :: (List.range 4).reverse.map (some ∘ secret.testBit) := by
  decide +kernel

/-- `run_bound` applies to that run, and would be false with one transcript fewer. -/
theorem run_bound_is_tight :
    let run := fiveCalls (policy 4 []) (ask 0 ·.length)
    AtMost 16 run ∧ ¬ AtMost 15 run :=
  ⟨run_bound (bits := 4) _ _ _ _ _ _ rfl ⟨0, 0⟩ fun _ => rfl,
    not_atMost holding (·.map answer) (by decide +kernel)⟩

/-- The same for `cap_bound`. Each call is by a new caller with a fresh budget of 2 bits, and all
share a cap of 3. -/
theorem cap_bound_is_tight :
    let runs := fiveCalls (policy 2 [⟨3, 1000⟩]) fun ledger => ask ledger.length ledger.length
    AtMost 8 runs ∧ ¬ AtMost 7 runs :=
  ⟨cap_bound (bits := 2) _ _ _ _ _ _ rfl ⟨3, 1000⟩ (.head _) 0 1 (by simp [ask]),
    not_atMost holding (·.map answer) (by decide +kernel)⟩

/-- The same for `runs_bound`, with two runs of 2 bits that call in turn. -/
theorem runs_bound_is_tight :
    let runs := fiveCalls (policy 2 []) fun ledger => ask (ledger.length % 2) ledger.length
    AtMost 16 runs ∧ ¬ AtMost 15 runs :=
  ⟨runs_bound (bits := 2) _ _ _ _ _ _ rfl [⟨0, 0⟩, ⟨1, 0⟩] (by simp [ask]; omega),
    not_atMost holding (·.map answer) (by decide +kernel)⟩

/-- The same for `caller_cap_bound`. One caller starts a new run for each call. -/
theorem caller_cap_bound_is_tight :
    let runs := fiveCalls { policy 2 [] with callerCap _ := some ⟨3, 1000⟩ } fun ledger =>
      { ask 0 ledger.length with run := ⟨0, ledger.length⟩ }
    AtMost 8 runs ∧ ¬ AtMost 7 runs :=
  ⟨caller_cap_bound (bits := 2) _ _ _ _ _ _ rfl 0 ⟨3, 1000⟩ rfl 0 1 (fun _ => rfl) (by simp [ask]),
    not_atMost holding (·.map answer) (by decide +kernel)⟩

/-- A Boolean with no deadline and no fallback. -/
def plain : Request := ⟨0, .boolean, none, none, 0⟩

/-- The prices of a Boolean, as in the table of `docs/bound.md`. -/
theorem prices_of_a_boolean :
    let (deadline, fallback) := (some 100, some (Json.literal (.bool false)))
    [plain.price .standard, plain.price .exact, { plain with fallback }.price .exact,
      { plain with deadline }.price .exact, { plain with deadline, fallback }.price .exact]
      = [64, 36, 24, 3, 2] := by
  decide +kernel

/-- A repository whose enclaves hide a number below 36 in their answer, failure and running time. -/
def signalling (secret : Nat) : Repository := fun _ _ =>
  { output := [false, true][secret % 3]?.map (.literal ∘ .bool)
    settled := marks.getD (secret / 3) 0 }

/-- The model leaks through errors and time too. Under standard accounting, 6 bits buy one Boolean,
and with it 36 transcripts. -/
theorem errors_and_marks_tell :
    let run := fiveCalls { policy 6 [] with accounting := .standard } fun _ =>
      { ask 0 0 with request := plain }
    AtMost 64 run ∧ ¬ AtMost 35 run :=
  ⟨run_bound (bits := 6) _ _ _ _ _ _ rfl ⟨0, 0⟩ fun _ => rfl,
    not_atMost signalling (·.map fun entry => (answer entry, entry.ends)) (by decide +kernel)⟩

/-- Caller 0 reads a bit, and spends a second only if that was set. Then caller 1 asks twice. -/
def linked : Strategy
  | [] => ask 0 0
  | [first] => if answer first = some true then ask 0 3 else { ask 0 3 with request := none }
  | ledger => ask 1 (ledger.length - 1)

/-- A run's own budget bounds it only while no other run spends from a cap that they share. Here a
run with 2 bits has 6 transcripts, since a refusal tells it what the other run has spent. -/
theorem a_shared_cap_links_runs :
    let seen secret := (play (policy 2 [⟨3, 1000⟩]) linked (fun _ => holding secret) 4 []).take 2
    ((List.range 8).map fun secret => (seen secret).map answer).eraseDups.length = 6 := by
  decide +kernel

end Pinhole.Examples
