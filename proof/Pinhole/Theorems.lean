import Pinhole.Proofs.Bound

/-!
# What is proved

Every word in these statements is defined in `Schema.lean` or `Broker.lean`. The files in `Proofs`
need no review: Lean checks them.
-/

namespace Pinhole

/-- A schema accepts exactly as many answers as it counts, and each of them is canonical: the
validator leaves it as it is. -/
theorem count_is_exact (schema : Schema) (valid : schema.isValid) :
    ∃ answers : List Json, answers.Nodup ∧ answers.length = schema.count
      ∧ (∀ output answer, schema.validate output = some answer → answer ∈ answers)
      ∧ (∀ answer ∈ answers, schema.validate answer = some answer) :=
  ⟨schema.answers, schema.distinct valid, schema.length_answers, schema.listed,
    schema.accepted valid⟩

/-! Each bound holds for any policy and strategy, any content of the other repositories, any number
of calls, and any ledger to start from. -/

variable (policy : Policy) (strategy : Strategy) (others : Nat → Repository)
  (repo calls : Nat) (before : Ledger) {bits : Nat}

/-- Runs with a budget of `bits` each have at most `2 ^ (runs × bits)` transcripts together,
however their calls are interleaved. -/
theorem runs_bound (budget : policy.budget repo = some bits) (runs : List Run)
    (only : ∀ ledger, (strategy ledger).run ∈ runs) :
    AtMost (2 ^ (runs.length * bits)) (transcript policy strategy others repo calls before) :=
  accounts_bound runs (fun run call => call.run = run) fun ledger =>
    ⟨_, only ledger, by simp [Policy.Charges, Policy.limits, budget]⟩

/-- **The bound.** A run with a budget of `bits` has at most `2 ^ bits` transcripts. -/
theorem run_bound (budget : policy.budget repo = some bits) (run : Run)
    (only : ∀ ledger, (strategy ledger).run = run) :
    AtMost (2 ^ bits) (transcript policy strategy others repo calls before) := by
  simpa using runs_bound policy strategy others repo calls before budget [run] (by simpa)

/-- Under a shared cap, all runs of all callers together get no more than its bits for each of its
windows. -/
theorem cap_bound (metered : policy.budget repo = some bits)
    (cap : Cap) (shared : cap ∈ policy.caps repo) (start windows : Nat)
    (within : ∀ ledger,
      start ≤ (strategy ledger).time ∧ (strategy ledger).time < start + windows * cap.window) :
    AtMost (2 ^ (windows * cap.bits)) (transcript policy strategy others repo calls before) :=
  windows_bound cap (fun _ => true) (by grind [Policy.limits]) within

/-- The same holds for all runs of one caller, under that caller's own cap. -/
theorem caller_cap_bound (metered : policy.budget repo = some bits)
    (caller : Nat) (cap : Cap) (own : policy.callerCap caller = some cap) (start windows : Nat)
    (only : ∀ ledger, (strategy ledger).run.caller = caller)
    (within : ∀ ledger,
      start ≤ (strategy ledger).time ∧ (strategy ledger).time < start + windows * cap.window) :
    AtMost (2 ^ (windows * cap.bits)) (transcript policy strategy others repo calls before) :=
  windows_bound cap (·.caller = caller) (by simp [Policy.limits, metered, only, own]) within

end Pinhole
